import { ActorsError, ConfigurationError, RunError } from "../errors.js";
import { defaultLimits } from "../input/limits.js";

/** Fails a run whose agent broke the protocol. `problem` is logged, so it quotes no payload. */
export function illegal(problem: string): never {
  throw new RunError("stream_failed", { cause: new ActorsError(problem) });
}

/** Types do not stop a JavaScript host, and what it hands over is published and stored. */
export function checkText(value: unknown, what: string): asserts value is string {
  if (typeof value !== "string") throw new ConfigurationError(`${what} must be a string.`);
}

/** Whether a client could send an id back. */
export const isUsableId = (id: string, maxLength = defaultLimits.idLength): boolean =>
  id !== "" && id.length <= maxLength && id.isWellFormed();
