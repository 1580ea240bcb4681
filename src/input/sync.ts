import { threadSyncSchema, type ThreadSync } from "../../schema/sync.js";
import { InputError } from "../errors.js";
import { OUR_KEY } from "../protocol/metadata.js";
import { isObject, memberName, type Path } from "./member.js";

/** Splits what a client says of its thread from the `forwardedProps` that are for the agent. */
export function readSync(given: unknown): { sync?: ThreadSync; forwardedProps: unknown } {
  if (!isObject(given) || !(OUR_KEY in given)) return { forwardedProps: given };
  const { [OUR_KEY]: member, ...others } = given;
  const { data: sync, error } = threadSyncSchema.safeParse(member);
  if (sync) return { sync, forwardedProps: sync.forwardedProps ?? others };
  const { path, message } = error.issues[0]!;
  throw invalidSync(path as Path, `is invalid: ${message}`);
}

export function invalidSync(path: Path, problem: string): InputError {
  const member = memberName(["forwardedProps", OUR_KEY, ...path]);
  return new InputError("invalid_input", `${member} ${problem}.`, { member });
}
