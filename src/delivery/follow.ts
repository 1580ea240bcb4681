import type { RunRecord } from "../../schema/documents.js";
import { RefusalError } from "../errors.js";
import type { Instance } from "../runtime/instance.js";
import { isLive } from "../store/store.js";
import { Batch } from "./batch.js";
import type { Feed } from "./feed.js";
import { readJournal } from "./journal.js";
import { errorEvent, terminalEvent } from "./lifecycle-events.js";
import type { Reader } from "./reader.js";

const FIRST_POLL_MS = 50;
const SLOWEST_POLL_MS = 400;

/** Sends a run's events after a cursor: from its feed where that can, else from the store. */
export async function follow(
  instance: Instance,
  run: RunRecord,
  after: number,
  reader: Reader,
  feed: Feed | undefined = instance.live.get(run.key)?.feed,
): Promise<void> {
  const { store } = instance;
  let record = run;
  let cursor = after;
  let pollMs = FIRST_POLL_MS;

  while (!reader.closed) {
    if (feed) {
      cursor = await followFeed(feed, cursor, reader);
      if (reader.closed || (feed.state === "ended" && cursor === feed.sequence)) return;
    }

    // The record is read after the journal, so that entries past its ending are never sent.
    const endWasKnown = !isLive(record);
    const batches = await readJournal(store, record, cursor);
    if (!endWasKnown) {
      const current = await store.find(record, { runId: record.runId });
      if (current?.key !== record.key) return sendDeleted(reader);
      record = current;
    }
    const last = isLive(record) ? Infinity : record.sequence - 1;
    for (const { first, events } of batches) {
      if (first > last) break;
      const batch = new Batch(first, events.slice(0, last - cursor));
      cursor += batch.events.length;
      await reader.send(batch);
    }

    if (cursor >= last) {
      // A lost run's terminal event reuses the number of an event that only live viewers saw.
      const { ending } = record.snapshot.context;
      const lost = ending?.type === "failed" && ending.code === "worker_lost";
      if (cursor === record.sequence && !lost) return;
      return reader.send(new Batch(record.sequence, [JSON.stringify(terminalEvent(record))]));
    }
    if (batches.length > 0) pollMs = FIRST_POLL_MS;
    else if (endWasKnown) return sendDeleted(reader);
    else if (isLive(record)) {
      if (instance.state === "closed") throw shuttingDown();
      await reader.wait((wake) => void setTimeout(wake, pollMs));
      pollMs = Math.min(SLOWEST_POLL_MS, pollMs * 2);
    }
  }
}

/** Sends from a feed for as long as it holds what the reader needs, and returns the new cursor. */
async function followFeed(feed: Feed, after: number, reader: Reader): Promise<number> {
  let cursor = after;
  let drained: Promise<void> | undefined;
  const readable = () => !reader.closed && feed.state !== "abandoned" && cursor >= feed.dropped;

  /** True if the reader has had everything, and more may come. */
  function catchUp(): boolean {
    for (let batch; readable() && (batch = feed.after(cursor));) {
      cursor += batch.events.length;
      if ((drained = reader.send(batch))) return false;
    }
    return readable() && feed.state === "live";
  }

  for (;;) {
    drained = undefined;
    if (catchUp()) {
      // A reader that keeps up is served from the feed's callback, with no promise for a delta.
      let stop!: () => void;
      await reader.wait((wake, fail) => {
        stop = feed.listen(() => {
          try {
            if (catchUp()) return;
            wake();
          } catch (error) {
            fail(error);
          }
          stop();
        });
      });
      stop();
    }
    if (!drained) return cursor;
    await (drained as Promise<void>);
  }
}

const sendDeleted = (reader: Reader) =>
  reader.send(new Batch(0, [JSON.stringify(errorEvent("thread_deleted"))]));

export const shuttingDown = () =>
  new RefusalError("shutting_down", "This server is shutting down. Try again.");
