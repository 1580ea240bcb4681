import { ConfigurationError } from "../errors.js";

export const REDACTED = "[redacted]";

export interface Redactable {
  /** A result is text or content parts. Progress is an object of `value`, `total` and `message`. */
  kind: "tool_result" | "tool_progress";
  toolName: string;
}

/** Returns what clients see of a tool's output. A policy that throws fails the run. */
export type RedactionPolicy = (payload: unknown, about: Redactable) => unknown;

/** The default: publishes that there is a result, and which kinds of progress, but no values. */
export const redactAll: RedactionPolicy = (payload, { kind }) => {
  if (payload === "") return payload;
  if (kind === "tool_result") return REDACTED;
  return Object.fromEntries(Object.keys(payload as object).map((key) => [key, REDACTED]));
};

/** Publishes tools' output as it is. */
export const redactNone: RedactionPolicy = (payload) => payload;

export function applyPolicy(policy: RedactionPolicy, payload: unknown, about: Redactable): unknown {
  const shown = policy(payload, about);
  if (!(shown instanceof Promise)) return shown;
  shown.catch(() => {});
  throw new ConfigurationError("A redaction policy cannot be async.");
}
