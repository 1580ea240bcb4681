import { createHash } from "node:crypto";
import type { Message, ToolMessage } from "@ag-ui/core";
import type { Content, RunRecord } from "../../schema/documents.js";
import { canonicalJson } from "../input/canonical.js";
import type { Store } from "../store/store.js";
import { readAncestry } from "./ancestry.js";
import { callsOf } from "./transcript.js";

type Follows = RunRecord["history"]["follows"];

/** Where an input belongs in its thread. */
export interface Placement {
  history: RunRecord["history"];
  /** The input's messages that the thread does not hold yet. */
  added: Message[];
  /** The whole history that the run starts from. */
  messages: Message[];
  /** The thread's state, if the history had to be taken from the store. */
  storedState?: unknown;
}

/**
 * Finds what an input adds to its thread. An ordinary input is the whole history, and replaces
 * whatever follows the last message that it shares with the thread. One that `continues` a turn
 * can only add to that turn's history.
 */
export async function place(
  store: Store,
  head: RunRecord | undefined,
  messages: Message[],
  continues?: number,
): Promise<Placement> {
  const lastId = head?.history.lastMessageId;
  const seen = messages.findLastIndex(({ id }) => id === lastId) + 1;
  const digests = digestUserMessages(messages, seen);
  /** Clients put a frontend call's result next to the call, which may be before `count`. */
  const after = (count: number, follows: Follows, isNew?: (result: ToolMessage) => boolean) => ({
    history: { follows, lastMessageId: messages.at(-1)?.id, userDigest: digests.whole },
    added: messages.filter((m, index) => index >= count || (m.role === "tool" && isNew?.(m))),
    messages,
  });

  if (!head) return after(0, undefined);
  const { turn } = head;
  // The usual case, decided without reading the thread: the input is all of it, and more.
  if (seen > 0 && digests.prefix === head.history.userDigest && (continues ?? turn) === turn) {
    const carried = head.calls.map(({ context }) => context.toolCallId);
    const awaited = new Set([...carried, ...(head.outcome?.pendingToolCallIds ?? [])]);
    return after(seen, { turn }, ({ toolCallId }) => awaited.has(toolCallId));
  }
  if (continues !== undefined) return extend(store, head, messages, continues);
  if (messages.length === 0) return after(0, { turn });

  const stored = await readAncestry(store, head, turn);
  const positionOf = positionsIn(stored.messages);
  let shared = 0;
  let anchor = -1;
  for (const [index, message] of messages.entries()) {
    const position = positionOf(message);
    if (message.role === "user" && !sameContent(message, stored.messages[position ?? -1])) {
      // An edit of the first message that was sent leaves what came before it.
      if (anchor < 0 && position !== undefined) anchor = position - 1;
      break;
    }
    if (position === undefined) continue;
    shared = index + 1;
    anchor = Math.max(anchor, position);
  }
  const follows = anchor < 0 ? undefined : { turn, messageId: stored.messages[anchor]!.id };
  return after(shared, follows, (result) => positionOf(result) === undefined);
}

/** Adds to a paused turn's history, or to the thread's if the user has said more since. */
async function extend(
  store: Store,
  head: RunRecord,
  messages: Message[],
  paused: number,
): Promise<Placement> {
  let turn = head.turn;
  let stored = await readAncestry(store, head, turn);
  if (paused < turn) {
    const then = await readAncestry(store, head, paused);
    const lastAsked = (content: Content) =>
      content.messages.findLast(({ role }) => role === "user")?.id;
    if (lastAsked(then) === lastAsked(stored)) [turn, stored] = [paused, then];
  }
  const positionOf = positionsIn(stored.messages);
  const added = messages.filter(
    (message) => message.role !== "assistant" && positionOf(message) === undefined,
  );
  const whole = [...stored.messages, ...added];
  const userDigest = digestUserMessages(whole, 0).whole;
  const history = { follows: { turn }, lastMessageId: whole.at(-1)?.id, userDigest };
  return { history, added, messages: whole, storedState: stored.state };
}

const sameContent = (sent: Message, stored: Message | undefined) =>
  stored?.role === sent.role && canonicalJson(stored.content) === canonicalJson(sent.content);

/** Some clients give messages ids of their own, but all keep the ids of calls. */
function positionsIn(stored: Message[]): (message: Message) => number | undefined {
  const keysOf = (message: Message) => [
    ...(message.role === "tool" ? [`result ${message.toolCallId}`] : []),
    ...callsOf(message).map(({ id }) => `call ${id}`),
    `message ${message.id}`,
  ];
  const positions = new Map<string, number>();
  stored.forEach((message, index) => keysOf(message).forEach((key) => positions.set(key, index)));
  return (message) =>
    keysOf(message)
      .map((key) => positions.get(key))
      .find((position) => position !== undefined);
}

/** Digests the user's messages among the first `count`, and among all. */
function digestUserMessages(messages: Message[], count: number) {
  const textOf = (part: Message[]) =>
    part.reduce(
      (text, { role, id, content }) =>
        role === "user" ? text + JSON.stringify([id, content]) : text,
      "",
    );
  const hash = createHash("sha256");
  const prefix =
    count > 0 &&
    hash
      .update(textOf(messages.slice(0, count)))
      .copy()
      .digest("hex");
  return { prefix, whole: hash.update(textOf(messages.slice(count))).digest("hex") };
}
