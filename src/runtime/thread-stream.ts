import { EventType, type AGUIEvent, type Interrupt, type Message } from "@ag-ui/core";
import type { Content, RunRecord } from "../../schema/documents.js";
import { Batch } from "../delivery/batch.js";
import { follow } from "../delivery/follow.js";
import {
  finishedEvent,
  resultStatusOf,
  startedEvent,
  terminalEvent,
} from "../delivery/lifecycle-events.js";
import { Reader } from "../delivery/reader.js";
import type { EventStream } from "../delivery/stream.js";
import { readAncestry } from "../history/ancestry.js";
import { resultEvent } from "../run/results.js";
import { isLive } from "../store/store.js";
import type { Instance } from "./instance.js";
import { openInterrupts } from "./resume.js";

/** Characters of messages in one event: within the stock client's 10 MiB at three bytes each. */
const PAGE_CHARS = 2 * 1024 * 1024;

/** A thread as one finished run that restates it, followed by its latest run if that is live or failed. */
export async function threadStream(instance: Instance, head: RunRecord): Promise<EventStream> {
  const live = isLive(head);
  const feed = instance.live.get(head.key)?.feed;
  let content: Content | undefined = await sharedAncestry(instance, head);
  await showLateResults(instance, head, content.messages);
  const open = live ? [] : openInterrupts(head, instance.settings.clock.now());
  const followed = live || (head.status === "failed" && open.length === 0);

  return new Reader(async (reader) => {
    const send = (event: AGUIEvent) => reader.send(new Batch(0, [JSON.stringify(event)]));
    const ids = { threadId: head.threadId, runId: followed ? `${head.key}:history` : head.runId };
    for (const event of restate(ids, head.key, content!)) await send(event);
    content = undefined;
    await send(finishedEvent(ids, outcomeOf(followed ? undefined : head, open)));

    if (live) return follow(instance, head, 0, reader, feed);
    if (followed) for (const event of [startedEvent(head), terminalEvent(head)]) await send(event);
  });
}

const beingRead = new Map<string, WeakRef<Content>>();
const unread = new FinalizationRegistry<string>((key) => {
  if (!beingRead.get(key)?.deref()) beingRead.delete(key);
});

/** Readers hold a thread until they have taken it all, so stalled ones share one copy. */
async function sharedAncestry({ store }: Instance, head: RunRecord): Promise<Content> {
  const key = `${head.key} ${isLive(head)}`;
  const held = () => beingRead.get(key)?.deref();
  const read = held() ?? (await readAncestry(store, head, head.turn));
  const content = held() ?? read;
  if (!held()) {
    beingRead.set(key, new WeakRef(content));
    unread.register(content, key);
  }
  return content;
}

function outcomeOf(head: RunRecord | undefined, interrupts: Interrupt[]) {
  if (interrupts.length === 0) {
    return { type: head?.status === "cancelled" ? "cancelled" : "success" } as const;
  }
  const unowned = interrupts.map((interrupt) => ({ ...interrupt, subagentRunId: undefined }));
  return { type: "interrupt" as const, interrupts: unowned };
}

/** A result that came after its run had reported the call as unknown. */
async function showLateResults({ store }: Instance, head: RunRecord, messages: Message[]) {
  const unknown = messages.filter((message) => resultStatusOf(message) === "unknown");
  const byCall = new Map(unknown.map((m) => [m.role === "tool" ? m.toolCallId : "", m]));
  if (byCall.size === 0) return;
  for (const { toolCallId, snapshot, result } of await store.findCalls(head, [...byCall.keys()])) {
    const message = byCall.get(toolCallId);
    if (!message || !result) continue;
    const { content, metadata } = resultEvent(message.id, { snapshot, result });
    Object.assign(message, { content, metadata });
  }
}

/**
 * Opens a run that gives a client the messages and state. A snapshot replaces, so it can hold only
 * the first page of a long thread. Each further page is the input of a run of its own, which adds.
 */
function* restate(
  ids: { threadId: string; runId: string },
  key: string,
  content: Content,
): Generator<AGUIEvent> {
  const pages = paginate(content.messages);
  for (const [index, page] of pages.entries()) {
    const isLast = index === pages.length - 1;
    const run = isLast ? ids : { ...ids, runId: `${key}:page${index + 1}` };
    const input = { ...run, messages: page.messages, tools: [], context: [] };
    yield index === 0 ? startedEvent(run) : { ...startedEvent(run), input };
    if (index === 0) yield { type: EventType.MESSAGES_SNAPSHOT, messages: page.messages };
    if (page.overflow) yield* appendText(page.messages.at(-1)!, page.overflow);
    if (!isLast) yield finishedEvent(run, { type: "success" });
  }
  if (content.state !== undefined)
    yield { type: EventType.STATE_SNAPSHOT, snapshot: content.state };
}

interface Page {
  messages: Message[];
  /** The text of the page's last message, if no event could hold it. */
  overflow?: string;
}

function paginate(messages: Message[]): Page[] {
  const pages: Page[] = [{ messages: [] }];
  let chars = 0;
  for (const message of messages) {
    const size = JSON.stringify(message).length;
    const last = pages.at(-1)!;
    if (last.messages.length > 0 && chars + size > PAGE_CHARS) {
      pages.push({ messages: [] });
      chars = 0;
    }
    chars += size;
    const page = pages.at(-1)!;
    const streamed = message.role === "assistant" || message.role === "reasoning";
    if (streamed && size > PAGE_CHARS && message.content && !message.subagentRunId) {
      page.overflow = message.content;
      page.messages.push({ ...message, content: "" });
    } else {
      page.messages.push(message);
    }
  }
  return pages;
}

function* appendText({ id: messageId, role }: Message, text: string): Generator<AGUIEvent> {
  const kind = role === "reasoning" ? "REASONING" : "TEXT";
  yield { type: EventType[`${kind}_MESSAGE_START`], messageId, role } as AGUIEvent;
  for (let start = 0; start < text.length; start += PAGE_CHARS / 2) {
    const delta = text.slice(start, start + PAGE_CHARS / 2);
    yield { type: EventType[`${kind}_MESSAGE_CONTENT`], messageId, delta };
  }
  yield { type: EventType[`${kind}_MESSAGE_END`], messageId };
}
