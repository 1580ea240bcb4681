import { EventType, type AGUIEvent } from "@ag-ui/core";
import type { RunRecord } from "../../schema/documents.js";
import { Feed } from "../delivery/feed.js";
import { JournalCursor, type JournalWriter } from "../delivery/journal.js";
import { RunError } from "../errors.js";
import { Transcript } from "../protocol/transcript.js";
import { shortFormOf } from "../thread/short-forms.js";
import type { Thread } from "../thread/thread.js";
import type { Instance } from "../runtime/instance.js";

/** A UTF-16 unit takes at most three bytes, so most texts need not be measured. */
export const exceeds = (text: string, maxBytes: number): boolean =>
  text.length * 3 > maxBytes && Buffer.byteLength(text) > maxBytes;

const TOKENS = new Set([
  EventType.TEXT_MESSAGE_CONTENT,
  EventType.REASONING_MESSAGE_CONTENT,
  EventType.TOOL_CALL_START,
]);

interface Faults {
  /** An event could not be published. */
  onBadEvent(error: unknown): void;
  onStoreFailure(error: unknown): void;
}

/** Encodes each of a run's events once, for viewers and the journal, and keeps its transcript. */
export class Publisher {
  readonly feed: Feed;
  readonly transcript: Transcript;
  readonly #start: Thread;
  readonly #journal: JournalWriter;
  readonly #cursor: JournalCursor;
  readonly #maxBytes: number;
  readonly #faults: Faults;
  #muted = false;
  #onFirstToken: (() => void) | undefined;

  constructor(instance: Instance, run: RunRecord, start: Thread, faults: Faults) {
    this.feed = new Feed(run);
    this.transcript = new Transcript(start.messages);
    this.#start = start;
    this.#journal = instance.journal;
    this.#cursor = new JournalCursor(this.feed, (error) => faults.onStoreFailure(error));
    this.#maxBytes = instance.limits.valueBytes;
    this.#faults = faults;
    const startedAt = performance.now();
    this.#onFirstToken = () => {
      this.#onFirstToken = undefined;
      instance.meters.firstToken.record((performance.now() - startedAt) / 1000);
    };
  }

  /** Never throws, since machines call it in mid-transition. */
  publish(event: AGUIEvent): void {
    if (this.#muted) return;
    try {
      const json = JSON.stringify(event);
      if (exceeds(json, this.#maxBytes)) throw new RunError("value_too_large");
      this.transcript.apply(event);
      this.publishJson(json);
      const shortForm = shortFormOf(event, json, this.#start);
      if (shortForm) this.#cursor.shortForms.set(this.feed.sequence, shortForm);
      if (this.#onFirstToken && TOKENS.has(event.type)) this.#onFirstToken();
    } catch (error) {
      // Later events might depend on this one. `RUN_ERROR` needs none of them.
      this.mute();
      this.#faults.onBadEvent(error);
    }
  }

  publishJson(json: string): void {
    if (this.#cursor.sent === this.feed.sequence) this.#journal.schedule(this.#cursor);
    this.feed.push(json);
  }

  mute(): void {
    this.#muted = true;
  }

  /** Takes no further events, and resolves once those published are in the journal. */
  seal(): Promise<unknown> | undefined {
    this.mute();
    return this.flush();
  }

  flush(): Promise<unknown> | undefined {
    return this.#journal.flush(this.#cursor);
  }
}
