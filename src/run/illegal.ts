import { ActorsError, RunError } from "../errors.js";

/** Fails a run whose agent broke the protocol. `problem` is logged, so it quotes no payload. */
export function illegal(problem: string): never {
  throw new RunError("stream_failed", { cause: new ActorsError(problem) });
}
