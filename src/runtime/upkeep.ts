import { ConflictError, NotFoundError, PersistenceError } from "../errors.js";
import type { Instance } from "./instance.js";
import { loggable } from "./logger.js";
import { recoverRun } from "./recovery.js";

const CANCEL_POLL_MS = 250;
const SLOWEST_RETENTION_MS = 60_000;
const PAGE = 100;
const MAX_ATTEMPTS = 4;
/** A run whose outcome the store neither takes nor refuses is left to its lease after this long. */
const STUCK_MS = 60_000;

/**
 * Starts what an instance does unprompted, and returns the function that stops it. These run on
 * real timers, whatever the runtime's clock, since leases run on the store's.
 */
export function startUpkeep(instance: Instance, retentionMs: number | undefined) {
  const { leaseMs } = instance;
  const stops = [
    every(instance, leaseMs / 3, "renew leases", renewLeases),
    every(instance, CANCEL_POLL_MS, "read cancel requests", takeCancelRequests),
    every(instance, leaseMs / 4, "recover lapsed runs", recoverLapsed),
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

async function renewLeases({ store, live }: Instance): Promise<void> {
  for (const run of live.values()) {
    if (run.settings.clock.now() - run.writer.storingSince > STUCK_MS)
      run.abandon(new PersistenceError());
  }
  if (live.size === 0) return;
  const ended = await store.renew([...live.values()].map(({ record }) => record));
  for (const key of ended) live.get(key)?.fenced();
}

async function takeCancelRequests({ store, live, id }: Instance): Promise<void> {
  if (live.size === 0) return;
  for (const { key, reason } of await store.listCancelRequests(id)) live.get(key)?.cancel(reason);
}

async function recoverLapsed(instance: Instance): Promise<void> {
  for (let more = true; more && instance.state !== "closed";) {
    const lapsed = await instance.store.listLapsed({ limit: PAGE });
    // Our own runs are alive, however late their renewal.
    const lost = lapsed.filter(({ key }) => !instance.live.has(key));
    const attempts = await Promise.allSettled(lost.map((run) => recoverRun(instance, run)));
    for (const attempt of attempts) {
      if (attempt.status === "fulfilled") continue;
      const error: unknown = attempt.reason;
      // Another instance got there first, or the owner did.
      if (!(error instanceof ConflictError || error instanceof NotFoundError)) throw error;
    }
    more = lapsed.length === PAGE && lost.length > 0;
  }
}

async function eraseIdle(instance: Instance, retentionMs: number): Promise<void> {
  const { store, settings } = instance;
  for (let more = true; more && instance.state !== "closed";) {
    const now = settings.clock.now();
    const idle = await store.listIdleThreads({ before: now - retentionMs, now, limit: PAGE });
    const erased = await Promise.all(idle.map((latest) => store.deleteThread(latest)));
    more = idle.length === PAGE && erased.includes(true);
  }
}
