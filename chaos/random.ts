import { createHash } from "node:crypto";

/** Choices that depend only on a name, so that each user's are the same however users interleave. */
export function randomOf(name: string) {
  let draws = 0;
  const fraction = () =>
    createHash("sha256").update(`${name} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (low: number, high: number) => low + Math.floor(fraction() * (high - low + 1));
  return {
    between,
    chance: (probability: number) => fraction() < probability,
    pick: <Item>(items: readonly Item[]) => items[between(0, items.length - 1)]!,
  };
}

export type Random = ReturnType<typeof randomOf>;
