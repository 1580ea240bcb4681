import { EventType, type AGUIEvent, type ContentPart, type Message } from "@ag-ui/core";
import type { Lag, RunRecord } from "../../schema/documents.js";
import { EVENT_CHARS } from "../protocol/limits.js";
import { ourMetadata } from "../protocol/metadata.js";
import type { Thread } from "../thread/thread.js";
import { Batch } from "./batch.js";
import { finishedEvent, startedEvent } from "./lifecycle-events.js";

/** Characters of messages in one event of a reload. */
const PAGE_CHARS = 2 * 1024 * 1024;

export const unnumbered = (...events: AGUIEvent[]) =>
  new Batch(
    0,
    events.map((event) => JSON.stringify(event)),
  );

export interface Restated {
  threadId: string;
  runId: string;
  /** Starts the ids of the runs that carry a long thread's earlier pages. */
  prefix: string;
}

/** Marks the end of a run that only restates, and that more is about to follow. */
export const continued = (ids: Pick<Restated, "threadId" | "runId">): AGUIEvent => ({
  ...finishedEvent(ids, { type: "success" }),
  metadata: ourMetadata({ continues: true }),
});

/**
 * Opens a run that gives a client the messages and state. A snapshot replaces, so it can hold only
 * the first page of a long thread. Each further page is the input of a run of its own, which adds.
 */
export function restate(
  { threadId, runId, prefix }: Restated,
  thread: Pick<Thread, "messages" | "state">,
): Batch[] {
  const pages = paginate(thread.messages);
  const batches = pages.flatMap(({ messages, overflow }, index) => {
    const isLast = index === pages.length - 1;
    const run = { threadId, runId: isLast ? runId : `${prefix}:page${index + 1}` };
    const input = { ...run, messages, tools: [], context: [] };
    return [
      index === 0
        ? unnumbered(startedEvent(run), { type: EventType.MESSAGES_SNAPSHOT, messages })
        : unnumbered({ ...startedEvent(run), input }),
      ...(overflow
        ? Array.from(appendText(messages.at(-1)!, overflow), (event) => unnumbered(event))
        : []),
      ...(isLast ? [] : [unnumbered(continued(run))]),
    ];
  });
  return [...batches, unnumbered({ type: EventType.STATE_SNAPSHOT, snapshot: thread.state })];
}

/** What brings a reader level with the thread that a run starts from, around its `RUN_STARTED`. */
export function catchUp(
  run: RunRecord,
  thread: Thread,
  { keeps, state }: Lag,
): { before: Batch[]; after: Batch[] } {
  const { messages } = thread;
  const snapshotOf = (shown: readonly Message[]) =>
    unnumbered({ type: EventType.MESSAGES_SNAPSHOT, messages: [...shown] });
  const after = state
    ? [unnumbered({ type: EventType.STATE_SNAPSHOT, snapshot: thread.state })]
    : [];
  if (keeps === undefined) return { before: [], after };

  const whole = snapshotOf(messages);
  if (whole.events[0]!.length > EVENT_CHARS) {
    const ids = { threadId: run.threadId, runId: `${run.key}:start`, prefix: `${run.key}:start` };
    return { before: [...restate(ids, thread), unnumbered(continued(ids))], after: [] };
  }
  // A client leaves the messages that it holds where they are, and puts the others after them. So
  // those that belong after the missing ones are first taken away.
  const clearing =
    keeps < messages.length
      ? [snapshotOf([...messages.slice(0, keeps), ...standIns(messages.slice(keeps))])]
      : [];
  return { before: [], after: [...clearing, whole, ...after] };
}

/** A snapshot takes a client's reasoning or activities away only if it has some of its own. */
function standIns(later: Message[]): Message[] {
  const blanks: Message[] = [
    { id: "catching-up:reasoning", role: "reasoning", content: "" },
    { id: "catching-up:activity", role: "activity", activityType: "CATCHING_UP", content: {} },
  ];
  return blanks.filter((blank) => later.some(({ role }) => role === blank.role));
}

interface Page {
  messages: Message[];
  /** The text of the page's last message, if no event could hold it. */
  overflow?: string;
}

function paginate(messages: readonly Message[]): Page[] {
  const pages: Page[] = [{ messages: [] }];
  let chars = 0;
  for (const message of messages) {
    const size = JSON.stringify(message).length;
    if (pages.at(-1)!.messages.length > 0 && chars + size > PAGE_CHARS) {
      pages.push({ messages: [] });
      chars = 0;
    }
    chars += size;
    const page = pages.at(-1)!;
    const { role, content, subagentRunId } = message;
    const isStreamable = typeof content === "string" && role !== "tool" && !subagentRunId;
    if (
      isStreamable &&
      size > (role === "assistant" || role === "reasoning" ? PAGE_CHARS : EVENT_CHARS)
    ) {
      page.overflow = content;
      page.messages.push({ ...message, content: "" } as Message);
    } else {
      page.messages.push(size > EVENT_CHARS ? abridged(message) : message);
    }
  }
  return pages;
}

const TOO_LARGE = "(Too large to show here.)";

/** No event can carry such a message, and one that tried would make clients drop the whole thread. */
function abridged(message: Message): Message {
  if (message.role === "activity") return message;
  let room = EVENT_CHARS - PAGE_CHARS;
  const fitted = (part: ContentPart): ContentPart => {
    const size = JSON.stringify(part).length;
    if (size > room) return { type: "text", text: TOO_LARGE };
    room -= size;
    return part;
  };
  const content = Array.isArray(message.content) ? message.content.map(fitted) : TOO_LARGE;
  return {
    ...message,
    content,
    metadata: { ...message.metadata, ...ourMetadata({ abridged: true }) },
  } as Message;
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
