import type { RunRecord } from "../../schema/documents.js";
import { ConflictError, NotFoundError } from "../errors.js";
import { Contact } from "../store/contact.js";
import { OUTAGE_LEASES, type Instance } from "./instance.js";
import { loggable } from "../agent/logger.js";
import { recoverRun } from "./recovery.js";
import { eraseIdle, sweepOrphans } from "./retention.js";

const CANCEL_POLL_MS = 250;
const SLOWEST_RETENTION_MS = 60_000;
const ORPHAN_LEASES = 6;
const PAGE = 100;
const MAX_ATTEMPTS = 4;

/**
 * Starts what an instance does unprompted, and returns the function that stops it. These run on
 * real timers, whatever the runtime's clock, since leases run on the store's.
 */
export function startUpkeep(instance: Instance, retentionMs: number | undefined) {
  const { leaseMs } = instance;
  const sweeps = new Contact(OUTAGE_LEASES * leaseMs);
  const orphanMs = Math.min(SLOWEST_RETENTION_MS, ORPHAN_LEASES * leaseMs);
  const stops = [
    every(instance, leaseMs / 3, "renew leases", renewLeases),
    every(instance, CANCEL_POLL_MS, "read cancel requests", takeCancelRequests),
    every(instance, leaseMs / 4, "recover lapsed runs", () => recoverLapsed(instance, sweeps)),
    every(instance, orphanMs, "erase orphans", () => sweepOrphans(instance, orphanMs)),
  ];
  if (retentionMs !== undefined) {
    const periodMs = Math.min(SLOWEST_RETENTION_MS, Math.max(100, retentionMs / 2));
    stops.push(
      every(instance, periodMs, "erase idle threads", () => eraseIdle(instance, retentionMs)),
    );
  }
  return () => Promise.all(stops.map((stop) => stop()));
}

function every(
  instance: Instance,
  ms: number,
  what: string,
  task: (instance: Instance) => Promise<void>,
) {
  const running = new Set<Promise<void>>();
  let startedAt = 0;
  const timer = setInterval(() => {
    // An attempt that is slow to answer may be on a dead connection, and must not stop the next.
    const stalled = performance.now() - startedAt > instance.leaseMs / 4;
    if (running.size > 0 && (!stalled || running.size === MAX_ATTEMPTS)) return;
    startedAt = performance.now();
    const attempt = task(instance)
      .catch((error: unknown) =>
        instance.settings.logger.warn({ err: loggable(error) }, `Could not ${what}.`),
      )
      .finally(() => running.delete(attempt));
    running.add(attempt);
  }, ms).unref();
  return async () => {
    clearInterval(timer);
    await Promise.all(running);
  };
}

async function renewLeases({ store, live, renewals }: Instance): Promise<void> {
  const ended =
    live.size === 0 ? [] : await store.renew([...live.values()].map(({ record }) => record));
  renewals.noteAnswer();
  for (const key of ended) live.get(key)?.endedElsewhere();
}

async function takeCancelRequests({ store, live, id }: Instance): Promise<void> {
  if (live.size === 0) return;
  for (const { key, reason } of await store.listCancelRequests(id)) live.get(key)?.cancel(reason);
}

async function recoverLapsed(instance: Instance, sweeps: Contact): Promise<void> {
  for (let after: string | undefined; instance.state !== "closed";) {
    const lapsed = await instance.store.listLapsed({ limit: PAGE, after });
    sweeps.noteAnswer();
    // Our own runs are alive, however late their renewal. After an outage so may be everyone's,
    // until their owners have had a whole lease in which to renew.
    const lost = lapsed.filter(
      ({ key, leaseMs, unreadable }) =>
        !unreadable && !instance.live.has(key) && sweeps.hasLasted(leaseMs),
    );
    await Promise.all(lost.map((run) => tryToRecover(instance, run)));
    if (lapsed.length < PAGE) return;
    after = lapsed.at(-1)!.key;
  }
}

async function tryToRecover(instance: Instance, run: RunRecord): Promise<void> {
  try {
    await recoverRun(instance, run);
  } catch (error) {
    // Another instance got there first, or the owner did.
    if (error instanceof ConflictError || error instanceof NotFoundError) return;
    const { threadId, runId } = run;
    instance.settings.logger.warn(
      { threadId, runId, err: loggable(error) },
      "Could not recover a lapsed run.",
    );
  }
}
