import type { AGUIEvent } from "@ag-ui/core";
import { ConfigurationError } from "../errors.js";
import type { Batch } from "./batch.js";
import type { EventStream, Sink } from "./stream.js";

/** Produces one reader's events, until they end or the reader closes. */
export type Source = (reader: Reader) => Promise<void>;

async function writeEach(
  pieces: Iterable<string>,
  write: (text: string) => unknown,
): Promise<void> {
  for (const piece of pieces) await write(piece);
}

/** The one delivery path: every transport, iterator and sink reads through this. */
export class Reader implements EventStream {
  closed = false;
  readonly #source: Source;
  #sink: Sink | undefined;
  #interrupt: (() => void) | undefined;
  #onLeave: (() => void) | undefined;

  /** `onLeave` is called if the reader goes before the end. */
  constructor(source: Source, onLeave?: () => void) {
    this.#source = source;
    this.#onLeave = onLeave;
  }

  async pipe(sink: Sink): Promise<void> {
    if (this.#sink) throw new ConfigurationError("A stream is read once. Attach to read it again.");
    this.#sink = sink;
    try {
      await this.#source(this);
      this.#onLeave = undefined;
    } finally {
      this.close();
    }
  }

  writeSse(write: (text: string) => unknown): Promise<void> {
    return this.pipe((batch) =>
      batch.isOnePiece ? write(batch.sse) : writeEach(batch.ssePieces(), write),
    );
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<AGUIEvent> {
    type Handed = { batch: Batch; taken: () => void };
    let hand: (handed: Handed | undefined) => void;
    let fail: (error: unknown) => void;
    function expect() {
      const handed = new Promise<Handed | undefined>(
        (resolve, reject) => ([hand, fail] = [resolve, reject]),
      );
      // It may fail while the consumer is busy with the last batch, or has gone.
      handed.catch(() => {});
      return handed;
    }

    let next = expect();
    this.pipe((batch) => new Promise<void>((taken) => hand({ batch, taken }))).then(
      () => hand(undefined),
      (error) => fail(error),
    );
    try {
      for (let handed; (handed = await next); handed.taken()) {
        next = expect();
        for (const json of handed.batch.events) yield JSON.parse(json) as AGUIEvent;
      }
    } finally {
      this.close();
    }
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.#interrupt?.();
    this.#onLeave?.();
  }

  /** For sources: delivers a batch, and returns a promise only if the sink has to catch up. */
  send(batch: Batch): Promise<void> | undefined {
    if (this.closed) return undefined;
    const drained = this.#sink!(batch);
    if (!(drained instanceof Promise)) return undefined;
    return this.wait((wake, fail) => void drained.then(wake, fail));
  }

  /** For sources: waits to be woken, or for the reader to close. */
  wait(register: (wake: () => void, fail: (error: unknown) => void) => void): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#interrupt = resolve;
      register(resolve, reject);
      if (this.closed) resolve();
    });
  }
}
