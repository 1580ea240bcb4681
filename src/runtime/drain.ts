import { PersistenceError, RunError } from "../errors.js";
import type { Instance } from "./instance.js";
import { within } from "./within.js";

/** How long the store gets to take the outcomes of runs that were failed at the deadline. */
const GRACE_MS = 5000;

/** Lets live runs end, fails those that do not in time, and leaves to their leases any that remain. */
export async function drain(
  instance: Instance,
  admitting: Set<Promise<unknown>>,
  stopUpkeep: () => Promise<unknown>,
  drainMs: number,
): Promise<void> {
  const { live } = instance;
  async function idle() {
    await Promise.allSettled(admitting);
    await Promise.all([...live.values()].map(({ ended }) => ended));
  }

  instance.state = "draining";
  await within(drainMs, idle);
  instance.state = "overdue";
  for (const run of live.values()) run.fail(new RunError("server_shutdown"));
  await within(GRACE_MS, idle);
  instance.state = "closed";
  instance.viewing.close();
  const gaveUp = live.size > 0;
  for (const run of live.values()) run.abandon(new PersistenceError());
  await within(gaveUp ? 0 : GRACE_MS, stopUpkeep);
  // Readers are handed the last events later in this turn, and the host closes its sockets next.
  await new Promise(setImmediate);
}
