import type { RunRecord } from "../../schema/documents.js";
import { RefusalError } from "../errors.js";
import type { Instance } from "../runtime/instance.js";
import { isLive, type Store } from "../store/store.js";
import { Batch } from "./batch.js";
import type { Feed } from "./feed.js";
import { followFeed } from "./follow-feed.js";
import { readJournal } from "./journal.js";
import { errorEvent, terminalEvent } from "./lifecycle-events.js";
import type { Reader } from "./reader.js";

const POLL_MS = 100;
const SLOWEST_POLL_MS = 400;

/** Sends a run's events after a cursor: from its feed where that can, else from the store. */
export async function follow(
  instance: Instance,
  run: RunRecord,
  after: number,
  reader: Reader,
  feed: Feed | undefined = instance.live.get(run.key)?.feed,
): Promise<void> {
  let record = run;
  let cursor = after;
  let pollMs = POLL_MS / 2;

  while (!reader.closed) {
    if (feed) {
      cursor = await followFeed(feed, cursor, reader);
      if (reader.closed || (feed.state === "ended" && cursor === feed.sequence)) return;
    }

    const endWasKnown = !isLive(record);
    const { batches, current } = await sharedRead(instance, record, cursor);
    if (!current) return sendDeleted(reader);
    record = current;
    const last = isLive(record) ? Infinity : record.sequence - 1;
    for (const batch of batches) {
      if (batch.first > last) break;
      const fits = batch.events.length <= last - cursor;
      const sent = fits ? batch : new Batch(batch.first, batch.events.slice(0, last - cursor));
      cursor += sent.events.length;
      await reader.send(sent);
    }

    if (cursor >= last) {
      // A lost run's terminal event reuses the number of an event that only live viewers saw.
      const { ending } = record.snapshot.context;
      const lost = ending?.type === "failed" && ending.code === "worker_lost";
      if (cursor === record.sequence && !lost) return;
      return reader.send(new Batch(record.sequence, [JSON.stringify(terminalEvent(record))]));
    }
    if (batches.length === 0 && endWasKnown) return sendDeleted(reader);
    // Only a reader that is level with the journal has to wait for the owner's next write.
    const behind = batches.length > 2;
    if (!isLive(record) || behind || (feed?.state === "live" && batches.length > 0)) continue;
    if (instance.state === "closed") throw shuttingDown();
    pollMs = batches.length > 0 ? POLL_MS : Math.min(SLOWEST_POLL_MS, pollMs * 2);
    // Readers wake on the same beats, so that those of one run share their reads.
    await reader.wait((wake) => void setTimeout(wake, pollMs - (Date.now() % pollMs)));
  }
}

interface Read {
  batches: Batch[];
  /** Absent if the run is gone. */
  current: RunRecord | undefined;
}

const reading = new WeakMap<Instance, Map<string, Promise<Read>>>();

/** What the store holds after a cursor. Readers that ask at the same time share the answer. */
function sharedRead(instance: Instance, run: RunRecord, cursor: number): Promise<Read> {
  const reads = reading.get(instance) ?? new Map<string, Promise<Read>>();
  reading.set(instance, reads);
  const key = `${run.key} ${cursor} ${isLive(run)}`;
  const read =
    reads.get(key) ?? readAfter(instance.store, run, cursor).finally(() => reads.delete(key));
  reads.set(key, read);
  return read;
}

async function readAfter(store: Store, run: RunRecord, cursor: number): Promise<Read> {
  const batches = await readJournal(store, run, cursor);
  if (!isLive(run)) return { batches, current: run };
  // The record is read after the journal, so that entries past its ending are never sent.
  const current = await store.find(run, { runId: run.runId });
  return { batches, current: current?.key === run.key ? current : undefined };
}

const sendDeleted = (reader: Reader) =>
  reader.send(new Batch(0, [JSON.stringify(errorEvent("thread_deleted"))]));

export const shuttingDown = () =>
  new RefusalError("shutting_down", "This server is shutting down. Try again.");
