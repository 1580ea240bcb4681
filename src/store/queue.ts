/** A kept iterator holds on to every table that its Map has outgrown, so it is dropped this often. */
const ITERATOR_LIFE = 1024;

/**
 * Items in the order they were added, any of which can leave. In V8, finding a Set's first item
 * afresh, or adding one that has often been deleted, takes time that grows with the Set. So items
 * are kept under tickets that never repeat, and the front is followed by one iterator.
 */
export class Queue<Item> {
  readonly #items = new Map<number, Item>();
  #tickets = 0;
  #iterator: Iterator<number, undefined> | undefined;
  #front = 0;

  get size(): number {
    return this.#items.size;
  }

  get first(): Item | undefined {
    while (this.size > 0 && !this.#items.has(this.#front)) {
      this.#front = (this.#iterator ??= this.#items.keys()).next().value!;
    }
    return this.#items.get(this.#front);
  }

  /** Returns the function that takes the item out again. */
  add(item: Item): () => void {
    const ticket = ++this.#tickets;
    if (ticket % ITERATOR_LIFE === 0) this.#iterator = undefined;
    this.#items.set(ticket, item);
    return () => void this.#items.delete(ticket);
  }
}
