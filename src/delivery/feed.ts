import type { RunRef } from "../store/store.js";
import { Batch } from "./batch.js";

/** Bounds what one write hands to a viewer, and what one journal entry holds. */
const BATCH_CHARS = 256 * 1024;

/**
 * A live run's events that the journal does not hold yet. Viewers read at their own pace, and one
 * that falls behind `dropped` reads the journal instead, so none holds memory here.
 */
export class Feed {
  readonly run: RunRef;
  /** `abandoned`: no terminal event will come from this process. */
  state: "live" | "ended" | "abandoned" = "live";
  /** The sequence of the last event that is no longer held. */
  dropped = 0;
  #events: string[] = [];
  #latest: Batch | undefined;
  #waiting: (() => void)[] = [];
  #wakeScheduled = false;

  constructor(run: RunRef) {
    this.run = run;
  }

  get sequence(): number {
    return this.dropped + this.#events.length;
  }

  push(json: string): void {
    this.#events.push(json);
    this.#scheduleWake();
  }

  end(terminal: string): void {
    this.state = "ended";
    this.push(terminal);
  }

  abandon(): void {
    this.state = "abandoned";
    this.#scheduleWake();
  }

  /** The next events after a cursor that is not behind `dropped`. */
  after(cursor: number): Batch | undefined {
    if (cursor >= this.sequence) return undefined;
    if (this.#latest?.first === cursor + 1) return this.#latest;
    const start = cursor - this.dropped;
    let end = start;
    for (let chars = 0; end < this.#events.length && chars < BATCH_CHARS; end++) {
      chars += this.#events[end]!.length;
    }
    return (this.#latest = new Batch(cursor + 1, this.#events.slice(start, end)));
  }

  dropThrough(sequence: number): void {
    this.#events = this.#events.slice(sequence - this.dropped);
    this.dropped = sequence;
    this.#latest = undefined;
  }

  readonly onNextChange = (wake: () => void): void => {
    this.#waiting.push(wake);
  };

  // Waking after the current turn of work lets everything that it produced leave in one write.
  #scheduleWake(): void {
    if (this.#wakeScheduled || this.#waiting.length === 0) return;
    this.#wakeScheduled = true;
    process.nextTick(this.#wake);
  }

  readonly #wake = (): void => {
    this.#wakeScheduled = false;
    const waiting = this.#waiting;
    this.#waiting = [];
    for (const wake of waiting) wake();
  };
}
