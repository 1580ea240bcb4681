import { EventType, type AGUIEvent, type JsonPatch, type Message } from "@ag-ui/core";
import { diff, isSame, patchInPlace } from "../protocol/patch.js";
import type { Thread } from "./thread.js";

/** A shorter event is not worth a read of the thread. */
const SMALL_CHARS = 4096;

/** Stands for the messages from one position up to another. */
type Range = [from: number, to: number];

type ShortForm =
  | { type: EventType.STATE_SNAPSHOT; snapshot: JsonPatch }
  | { type: EventType.MESSAGES_SNAPSHOT; messages: (Message | Range)[] };

/**
 * Marks the start of a call that the client or a relayed agent runs. Any other call runs only after
 * a claim, so recovery knows that one without a claim did not run.
 */
export const elsewhereForm = (json: string) => `!${json}`;

export const runsElsewhere = (line: string) => line.startsWith("!");

export const unmarked = (line: string) => (runsElsewhere(line) ? line.slice(1) : line);

export const isShortForm = (line: string) => line.startsWith("~");

/**
 * A snapshot as its difference from the thread that the run started from, if that is much shorter.
 * Without this, an agent that restates the thread in every run would fill the journal with copies.
 */
export function shortFormOf(event: AGUIEvent, json: string, start: Thread): string | undefined {
  if (json.length < SMALL_CHARS) return undefined;
  const patch =
    event.type === EventType.STATE_SNAPSHOT ? diff(start.state, event.snapshot) : undefined;
  const form =
    event.type === EventType.MESSAGES_SNAPSHOT
      ? { ...event, messages: withRanges(event.messages, start.messages) }
      : patch && { ...event, snapshot: patch };
  const line = form && `~${JSON.stringify(form)}`;
  return line && line.length < json.length / 2 ? line : undefined;
}

function withRanges(messages: Message[], stored: readonly Message[]): (Message | Range)[] {
  const positions = new Map(stored.map(({ id }, position) => [id, position]));
  const items: (Message | Range)[] = [];
  for (const message of messages) {
    const position = positions.get(message.id);
    const last = items.at(-1);
    if (position === undefined || !isSame(stored[position], message)) items.push(message);
    else if (Array.isArray(last) && last[1] === position) last[1]++;
    else items.push([position, position + 1]);
  }
  return items;
}

/** The JSON of the event that a short form stands for. */
export function expand(line: string, start: Thread): string {
  const form = JSON.parse(line.slice(1)) as ShortForm;
  if (form.type === EventType.STATE_SNAPSHOT) {
    return JSON.stringify({
      ...form,
      snapshot: patchInPlace(structuredClone(start.state), form.snapshot),
    });
  }
  const messages = form.messages.flatMap((item) =>
    Array.isArray(item) ? start.messages.slice(...item) : item,
  );
  return JSON.stringify({ ...form, messages });
}
