/** What one run holds of a budget. */
export interface Share {
  held: number;
  isStopped: boolean;
  /** Fails the run. It keeps what it holds until its outcome is stored. */
  readonly stop: () => void;
}

/** Room that all of a runtime's live runs share. When they run out, the run that holds most is stopped. */
export class Budget {
  readonly #limit: number;
  readonly #shares = new Set<Share>();
  #total = 0;
  #heldByStopped = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  open(stop: () => void): Share {
    const share = { held: 0, isStopped: false, stop };
    this.#shares.add(share);
    return share;
  }

  /** `chars` is negative for what a run gives back. */
  add(share: Share, chars: number): void {
    share.held += chars;
    this.#total += chars;
    if (share.isStopped) this.#heldByStopped += chars;
    else if (chars > 0 && this.#isSpent() && share.held > this.#limit / this.#shares.size)
      this.#stopLargest();
  }

  stop(share: Share): void {
    if (share.isStopped) return;
    share.isStopped = true;
    this.#heldByStopped += share.held;
    share.stop();
  }

  close(share: Share): void {
    this.add(share, -share.held);
    this.#shares.delete(share);
  }

  /** Stopped runs are given as much again, so that one of them does not take the others with it. */
  #isSpent(): boolean {
    return this.#total - Math.min(this.#heldByStopped, this.#limit) > this.#limit;
  }

  #stopLargest(): void {
    const largest = [...this.#shares]
      .filter(({ isStopped }) => !isStopped)
      .reduce((a, b) => (b.held > a.held ? b : a));
    this.stop(largest);
  }
}
