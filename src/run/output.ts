import { EventType, type AGUIEvent } from "@ag-ui/core";
import { RunError } from "../errors.js";
import { exceeds } from "../input/size.js";
import { Transcript } from "../protocol/transcript.js";
import { elsewhereForm, shortFormOf } from "../thread/short-forms.js";
import type { Thread } from "../thread/thread.js";
import type { Lease } from "./lease.js";

/** Leaves room, within the size limit, for the event that carries a value. */
const ENVELOPE_BYTES = 1024;
/** What V8 spends on joining one more piece to a text. */
const PIECE_CHARS = 32;

const TOKENS = new Set([
  EventType.TEXT_MESSAGE_CONTENT,
  EventType.REASONING_MESSAGE_CONTENT,
  EventType.TOOL_CALL_START,
]);
/** These replace what the run holds, or are not held at all. */
const NOT_ADDED = new Set([
  EventType.STATE_SNAPSHOT,
  EventType.STATE_DELTA,
  EventType.MESSAGES_SNAPSHOT,
  EventType.CUSTOM,
  EventType.RAW,
]);

interface OutputSetup {
  start: Thread;
  lease: Pick<Lease, "append" | "hold">;
  isWorking: () => boolean;
  valueBytes: number;
  onFirstToken: (() => void) | undefined;
  /** An event could not be published. */
  onFault: (error: unknown) => void;
}

/** Encodes each of a run's events once, and keeps the thread's messages as they leave it. */
export class Output {
  readonly transcript: Transcript;
  readonly #setup: OutputSetup;
  #onFirstToken: (() => void) | undefined;
  #isClosed = false;

  constructor(setup: OutputSetup) {
    this.transcript = new Transcript(setup.start.messages);
    this.#setup = setup;
    this.#onFirstToken = setup.onFirstToken;
  }

  /** Never throws, since its callers are in the middle of an effect. */
  publish(event: AGUIEvent, runsElsewhere = false): void {
    if (this.#isClosed) return;
    const { start, lease, isWorking, valueBytes, onFault } = this.#setup;
    try {
      const json = JSON.stringify(event);
      if (exceeds(json, valueBytes)) throw new RunError("value_too_large");
      // The events that close a run always fit.
      if (isWorking()) lease.hold(this.#charsAddedBy(event, json));
      lease.append(json, runsElsewhere ? elsewhereForm(json) : shortFormOf(event, json, start));
      this.transcript.apply(event);
    } catch (error) {
      // Later events might depend on this one. `RUN_ERROR` needs none of them.
      this.close();
      return onFault(error);
    }
    if (!this.#onFirstToken || !TOKENS.has(event.type)) return;
    this.#onFirstToken();
    this.#onFirstToken = undefined;
  }

  close(): void {
    this.#isClosed = true;
  }

  /** A value's JSON text. Throws if it has none, or if no event could carry it. */
  measure(value: unknown): string {
    const json = JSON.stringify(value);
    if (exceeds(json, this.#setup.valueBytes - ENVELOPE_BYTES))
      throw new RunError("value_too_large");
    return json;
  }

  #charsAddedBy(event: AGUIEvent, json: string): number {
    if ("delta" in event && typeof event.delta === "string")
      return event.delta.length + PIECE_CHARS;
    const isRedrawn =
      event.type === EventType.ACTIVITY_SNAPSHOT && this.transcript.get(event.messageId);
    return NOT_ADDED.has(event.type) || isRedrawn ? 0 : json.length;
  }
}
