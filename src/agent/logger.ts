import { ActorsError } from "../errors.js";

export interface LogFields {
  threadId?: string;
  runId?: string;
  /** The cause of a failure. Its message may quote a provider or a tool. */
  err?: Error;
  [field: string]: unknown;
}

/** The part of pino's interface that the runtime uses. */
export interface Logger {
  warn(fields: LogFields, message: string): void;
  error(fields: LogFields, message: string): void;
}

/**
 * Wraps a thrown value for a logger. Provider errors carry the whole request in enumerable
 * members, which loggers print, so the original is only reachable as `cause`.
 */
export function loggable(thrown: unknown): Error {
  try {
    const { name, message, stack } = thrown as Error;
    const err = new Error(message, { cause: thrown });
    if (typeof name === "string") Object.defineProperty(err, "name", { value: name });
    if (typeof stack === "string") err.stack = stack;
    return err;
  } catch {
    return new Error("What was thrown cannot be read", { cause: thrown });
  }
}

/** Calls a host's function where neither a throw nor a rejection may break the caller. */
export function contain(call: () => unknown, onError: (error: unknown) => void): void {
  try {
    const returned = call();
    if (returned instanceof Promise) returned.catch(onError);
  } catch (error) {
    onError(error);
  }
}

/** Each error in a chain by type and stack. Only our own messages are known to hold no secret. */
function describe(error: unknown, depth = 0): string {
  if (!(error instanceof Error) || depth > 4) return "";
  const status = "statusCode" in error ? ` (status ${Number(error.statusCode)})` : "";
  const title = error instanceof ActorsError ? `${error.name}: ${error.message}` : error.name;
  const frames = (error.stack ?? "")
    .replace(error.message, "")
    .split("\n")
    .filter((line) => line.startsWith("    at "))
    .slice(0, 4);
  return [`\n  ${title}${status}`, ...frames].join("\n") + describe(error.cause, depth + 1);
}

const REMEMBERED_WARNINGS = 200;

/** Writes failures to standard error, and each distinct warning once. */
export function stderrLogger(): Logger {
  const warned = new Set<string>();
  const write = ({ err, ...fields }: LogFields, message: string) =>
    console.error("[ag-ui-actors] %s %j%s", message, fields, describe(err?.cause ?? err));
  return {
    error: write,
    warn(fields, message) {
      if (warned.has(message)) return;
      if (warned.size === REMEMBERED_WARNINGS) warned.clear();
      warned.add(message);
      write(fields, message);
    },
  };
}
