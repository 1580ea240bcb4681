/** Events that are ready together, each as JSON text. Viewers share a batch and its SSE form. */
export class Batch {
  /** The sequence of the first event, or 0 for events that are not in a run's journal. */
  readonly first: number;
  readonly events: readonly string[];
  #sse: string | undefined;

  constructor(first: number, events: readonly string[]) {
    this.first = first;
    this.events = events;
  }

  get sse(): string {
    if (this.#sse !== undefined) return this.#sse;
    let text = "";
    let id = this.first;
    for (const event of this.events) {
      text += id === 0 ? `data: ${event}\n\n` : `id: ${id++}\ndata: ${event}\n\n`;
    }
    return (this.#sse = text);
  }
}
