import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";

/** Fewer values than this are parsed at once, and are not counted. */
export const LIGHT_VALUES = 5000;
/** Under a second of parsing, for the most awkward JSON. */
const TURN_VALUES = 500_000;
/** Enough for a lease's renewal to go out. */
const REST_MS = 50;

/**
 * Parsing blocks the process, and large texts that arrive together would be parsed back to back,
 * for longer than a lease. This puts a rest between them, in which everything else goes on.
 */
export class Pacer {
  /** While this is set, anything that is not light waits for it. */
  rest: Promise<void> | undefined;
  #values = 0;

  /** Counts values that are about to be parsed. */
  spend(values: number): void {
    if (values < LIGHT_VALUES) return;
    if (this.#values === 0) setImmediate(() => (this.#values = 0));
    this.#values += values;
    if (this.#values >= TURN_VALUES) this.rest ??= this.#resting();
  }

  async #resting(): Promise<void> {
    await nextTurn();
    await sleep(REST_MS);
    this.rest = undefined;
  }
}
