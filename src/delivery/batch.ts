/** About the most that a reader is handed at once, and so what one that stops reading holds of its own. */
export const PIECE_CHARS = 128 * 1024;

/** The one copy of a large event, which lives for as long as any batch has that event. */
export interface LargeEvent {
  readonly json: string;
}

const largeEvents = new Set<WeakRef<LargeEvent>>();

function sharedCopy(json: string): LargeEvent {
  for (const reference of largeEvents) {
    const known = reference.deref();
    if (!known) largeEvents.delete(reference);
    else if (known.json === json) return known;
  }
  const event = { json };
  largeEvents.add(new WeakRef(event));
  return event;
}

/** Cuts a text into pieces that each encode by themselves. */
export function* piecesOf(text: string): Generator<string> {
  for (let start = 0, end; start < text.length; start = end) {
    end = start + PIECE_CHARS;
    if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
    yield text.slice(start, end);
  }
}

/**
 * Events that are ready together, each as JSON text. Viewers share a batch and its SSE form, and
 * batches share a large event, though each reader may have had it from the store by itself.
 */
export class Batch {
  /** The sequence of the first event, or 0 for events that are not in a run's journal. */
  readonly first: number;
  readonly events: readonly string[];
  /** Whether it is small enough to be written whole. */
  readonly isOnePiece: boolean;
  readonly #large: (LargeEvent | undefined)[] | undefined;
  #sse: string | undefined;

  constructor(first: number, events: readonly string[]) {
    this.first = first;
    this.events = events;
    this.isOnePiece = events.reduce((chars, json) => chars + json.length, 0) <= PIECE_CHARS;
    if (this.isOnePiece || events.every((json) => json.length <= PIECE_CHARS)) return;
    const large = events.map((json) => (json.length > PIECE_CHARS ? sharedCopy(json) : undefined));
    this.#large = large;
    // A small event may be a slice of the same text as a large one, and would keep all of that.
    this.events = events.map((json, index) => large[index]?.json ?? structuredClone(json));
  }

  /** The shared copy of an event, if it is large. */
  largeEvent(index: number): LargeEvent | undefined {
    return this.#large?.[index];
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

  /** The SSE form in bounded pieces. `lastId` replaces the id of the last event. */
  *ssePieces(lastId?: string): Generator<string> {
    let text = "";
    for (const [index, event] of this.events.entries()) {
      const id = (index === this.events.length - 1 && lastId) || (this.first && this.first + index);
      text += id ? `id: ${id}\ndata: ` : "data: ";
      for (const piece of piecesOf(event)) {
        if (text.length + piece.length > PIECE_CHARS) {
          yield text;
          text = "";
        }
        text += piece;
      }
      text += "\n\n";
    }
    yield text;
  }
}
