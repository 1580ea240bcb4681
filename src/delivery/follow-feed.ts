import type { Feed } from "./feed.js";
import type { Reader } from "./reader.js";

/** Sends from a feed for as long as it holds what the reader needs, and returns the new cursor. */
export async function followFeed(feed: Feed, after: number, reader: Reader): Promise<number> {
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
