import { setTimeout as sleep } from "node:timers/promises";
import { LEASE_MS, type Cluster, type Slot } from "./cluster.js";
import type { Random } from "./random.js";

const steps = ["admission", "claim", "result", "outcome"];
const points = ["tool", ...steps.flatMap((step) => [`before ${step}`, `after ${step}`])];

/** Strikes as one of the process's runs gets to a point, or else after a second. */
const strikeAt = (slot: Slot, point: string, strike: () => unknown) =>
  new Promise((resolve) => {
    const timer = setTimeout(spring, 1000);
    function spring() {
      clearTimeout(timer);
      slot.trap = undefined;
      resolve(strike());
    }
    slot.trap = { point, spring };
  });

/** Injects faults until `isOver`, and returns how many of each kind, with all of them healed. */
export async function injectFaults(
  cluster: Cluster,
  stepDown: () => Promise<boolean>,
  randomFor: (name: string) => Random,
  isOver: () => boolean,
) {
  const counts = { kills: 0, pauses: 0, "cut sockets": 0, "step-downs": 0, "failed starts": 0 };

  async function kill(random: Random, index: number) {
    const slot = cluster.slots[index]!;
    await strikeAt(slot, random.pick(points), () => slot.app.kill());
    counts.kills++;
    // As a supervisor would: a start can fail if it meets an election.
    await cluster.start(index).catch(async () => {
      counts["failed starts"]++;
      await cluster.slots[index]!.app.kill();
      await cluster.start(index);
    });
  }

  async function pause(random: Random, index: number) {
    const slot = cluster.slots[index]!;
    await strikeAt(slot, random.pick(points), slot.app.pause);
    counts.pauses++;
    // From well inside the lease to well past it, with the races around its end between.
    await sleep(random.between(LEASE_MS / 2, LEASE_MS * 2));
    slot.app.wake();
  }

  async function repeat(name: string, gapMs: number, fault: (random: Random) => unknown) {
    const random = randomFor(name);
    for (;;) {
      await sleep(random.between(gapMs / 2, gapMs * 1.5));
      if (isOver()) return;
      await fault(random);
    }
  }

  // The three kinds overlap.
  await Promise.all([
    repeat("processes", 1000, (random) => random.pick([kill, pause])(random, random.between(0, 2))),
    repeat("sockets", 1000, (random) => {
      const cut = [...cluster.readings].filter(() => random.chance(0.3));
      for (const reading of cut) reading.cut();
      counts["cut sockets"] += cut.length;
    }),
    repeat("primary", 8000, async () => (await stepDown()) && counts["step-downs"]++),
  ]);
  return counts;
}
