import type { Message } from "@ag-ui/core";
import type { MessagesChange } from "../../schema/documents.js";
import type { Store } from "../store/store.js";
import { MESSAGE_TEXTS, readChanges, readThread, versionOf, type Moment } from "./read.js";

/** Where a page ends: before this position, which no turn after `turn` has touched. */
export interface PageEnd {
  before: number;
  turn: number;
}

export interface MessagePage {
  messages: Message[];
  /** Where the page of older messages ends, if there are any. */
  next?: PageEnd;
}

/** Reads turns backwards, and no further than it takes to fill one page of a thread's messages. */
export async function readPage(
  store: Store,
  moment: Moment,
  limit: number,
  end?: PageEnd,
): Promise<MessagePage> {
  const version = versionOf(moment)?.messages;
  const whole = version ? undefined : (await readThread(store, moment)).messages;
  const before = Math.min(end?.before ?? Infinity, version?.length ?? whole!.length);
  const start = Math.max(0, before - limit);
  const pageWith = (messages: Message[], turn: number) => ({
    messages,
    next: start > 0 ? { before: start, turn } : undefined,
  });
  if (!version) return pageWith(whole!.slice(start, before), moment.run.turn);

  const found = new Map<number, Message>();
  // Later turns decide every position from here on.
  let decidedFrom = before;
  let nextTurn: number | undefined;
  let to = Math.min(end?.turn ?? Infinity, moment.run.turn);
  while (decidedFrom > start && to >= version.from) {
    // Most turns add two messages or more.
    const from = Math.max(version.from, to - Math.ceil(limit / 2));
    const changes = await readChanges<MessagesChange>(store, moment, { from, to }, MESSAGE_TEXTS);
    for (const { turn, change } of changes.reverse()) {
      const { keep, messages, replaced = [] } = change;
      const offer = (position: number, message: Message) => {
        if (position < start) nextTurn ??= turn;
        else if (position < decidedFrom && !found.has(position)) found.set(position, message);
      };
      for (const [position, message] of replaced) offer(position, message);
      messages.forEach((message, index) => offer(keep + index, message));
      decidedFrom = Math.min(decidedFrom, keep);
      if (decidedFrom > start) continue;
      nextTurn ??= turn;
      break;
    }
    to = from - 1;
  }
  const messages = [...found].sort(([a], [b]) => a - b).map(([, message]) => message);
  return pageWith(messages, nextTurn ?? to);
}
