/** A broken rule. `checkStream` adds which event broke it. */
export class Violation extends Error {}

export function ensure(condition: unknown, problem: string): asserts condition {
  if (!condition) throw new Violation(problem);
}
