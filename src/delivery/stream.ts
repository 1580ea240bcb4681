import type { AGUIEvent } from "@ag-ui/core";
import type { Batch } from "./batch.js";

/** Takes events. Returning a promise holds back the next batch until it settles. */
export type Sink = (batch: Batch) => unknown;

/**
 * Events for one reader, who consumes them once, in one of three ways. Each way ends after the
 * last event or on `close`, and fails if the store cannot supply the ending.
 */
export interface EventStream extends AsyncIterable<AGUIEvent> {
  /** Hands over encoded events. This is what transports use. */
  pipe(sink: Sink): Promise<void>;
  /** Writes the events as Server-Sent Events. */
  writeSse(write: (text: string) => unknown): Promise<void>;
  /** Detaches this reader. The run goes on, unless its `onDisconnect` is "cancel". */
  close(): void;
}
