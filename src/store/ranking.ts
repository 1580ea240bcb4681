import { Queue } from "./queue.js";

/** Sizes within about 4% of each other share a rank, so there are only a few hundred ranks. */
export const rankOf = (bytes: number): number => Math.floor(16 * Math.log2(bytes + 1));

/** Finds the largest of any number of items in constant time. Of equals, the longest unchanged. */
export class Ranking<Item> {
  readonly #ranks: (Queue<Item> | undefined)[] = [];
  readonly #places = new WeakMap<Item & object, { rank: number; leave?: () => void }>();
  #top = 0;

  get largest(): Item | undefined {
    while (this.#top > 0 && !this.#ranks[this.#top]?.size) this.#top--;
    return this.#ranks[this.#top]?.first;
  }

  /** An item of no size is left out. */
  set(item: Item & object, bytes: number): void {
    const rank = rankOf(bytes);
    const place = this.#places.get(item);
    if ((place?.rank ?? 0) === rank) return;
    place?.leave?.();
    const leave = rank > 0 ? (this.#ranks[rank] ??= new Queue()).add(item) : undefined;
    this.#places.set(item, { rank, leave });
    this.#top = Math.max(this.#top, rank);
  }
}
