/** Tells from a regular query's answers for how long the store has been within reach. */
export class Contact {
  readonly #longestGapMs: number;
  #lastAt = performance.now();
  #since = -Infinity;

  /** A longer wait between two answers than `longestGapMs` counts as an outage. */
  constructor(longestGapMs: number) {
    this.#longestGapMs = longestGapMs;
  }

  noteAnswer(): void {
    const now = performance.now();
    if (now - this.#lastAt > this.#longestGapMs) this.#since = now;
    this.#lastAt = now;
  }

  /** For how long after a time the store is known to have been answering, up to its latest answer. */
  steadyMs(after = -Infinity): number {
    return this.#lastAt - Math.max(this.#since, after);
  }
}
