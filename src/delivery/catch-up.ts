import type { Lag, RunRecord } from "../../schema/documents.js";
import { EVENT_CHARS } from "../protocol/limits.js";
import { ourMetadata } from "../protocol/metadata.js";
import { startOf } from "../thread/read.js";
import type { Thread } from "../thread/thread.js";
import { Batch } from "./batch.js";
import { startedWithInput } from "./lifecycle-events.js";
import type { Reader } from "./reader.js";
import { catchUp } from "./restatement.js";
import type { Viewing } from "./viewing.js";

export async function sendAll(reader: Reader, batches: readonly Batch[]): Promise<void> {
  for (const batch of batches) {
    const drained = reader.send(batch);
    if (drained) await drained;
  }
}

/**
 * Sends a run's first event with what the reader lacks of the thread. That differs between readers,
 * so it has no numbers and is not in the journal.
 */
export function sendStart(
  reader: Reader,
  run: RunRecord,
  thread: Thread,
  lag: Lag,
  inputJson: string | undefined,
): Promise<void> {
  const { before, after } = catchUp(run, thread, lag);
  // A client that loses its connection here has to know that it has not had all of them.
  const metadata = after.length > 0 ? ourMetadata({ catchUp: after.length }) : undefined;
  // After a whole thread, an echo would only add the client's outdated messages to it again.
  const started = startedWithInput(run, before.length > 0 ? undefined : inputJson, metadata);
  return sendAll(reader, [...before, new Batch(1, [started]), ...after]);
}

/** The same for a reader that did not send the run's input over this connection. */
export function sendStoredStart(
  viewing: Viewing,
  reader: Reader,
  run: RunRecord,
  lag: Lag,
): Promise<void> {
  return viewing.withThread(startOf(run), (thread) => {
    const messages = thread.messages.slice(thread.messages.length - (lag.added ?? 0));
    const inputJson = JSON.stringify({ threadId: run.threadId, runId: run.runId, messages });
    return sendStart(
      reader,
      run,
      thread,
      inputJson.length > EVENT_CHARS ? { ...lag, keeps: 0 } : lag,
      inputJson,
    );
  });
}
