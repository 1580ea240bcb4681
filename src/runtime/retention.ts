import type { Instance } from "./instance.js";

const PAGE = 100;

/** Erases the threads that have been idle for longer than the host keeps them. */
export async function eraseIdle(instance: Instance, retentionMs: number): Promise<void> {
  const { store, settings } = instance;
  for (let more = true; more && instance.state !== "closed";) {
    const now = settings.clock.now();
    const idle = await store.listIdleThreads({ before: now - retentionMs, now, limit: PAGE });
    const erased = await Promise.all(idle.map((latest) => store.deleteThread(latest)));
    more = idle.length === PAGE && erased.includes(true);
  }
}
