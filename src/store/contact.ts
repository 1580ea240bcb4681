/** Tells from a regular query's answers for how long the store has been within reach. */
export class Contact {
  readonly #longestGapMs: number;
  #lastAt = performance.now();
  /** A new process knows nothing of an outage that ended just before it started. */
  #since = this.#lastAt;

  /** A longer wait between two answers than `longestGapMs` counts as an outage. */
  constructor(longestGapMs: number) {
    this.#longestGapMs = longestGapMs;
  }

  noteAnswer(): void {
    const now = performance.now();
    if (now - this.#lastAt > this.#longestGapMs) this.#since = now;
    this.#lastAt = now;
  }

  /** Whether the store has been answering for this long, up to its latest answer. */
  hasLasted(ms: number): boolean {
    return this.#lastAt - this.#since >= ms;
  }

  /** For how long after a time the store is known to have been answering, up to its latest answer. */
  steadyMs(after: number): number {
    return this.#lastAt - Math.max(this.#since, after);
  }
}
