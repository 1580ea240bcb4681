import type { Message } from "@ag-ui/core";
import type { Content, RunRecord } from "../../schema/documents.js";
import { isLive, type Store, type Turn } from "../store/store.js";
import { callsOf } from "./transcript.js";

/** A thread's messages in the order that a client shows them, with one result to a call. */
class History {
  messages: Message[] = [];
  readonly #byId = new Map<string, Message>();
  readonly #results = new Map<string, Message>();
  readonly #callIds = new Set<string>();

  /** A call keeps its results, even if the client hung up before it got them. */
  cutAfter(messageId: string): void {
    if (!this.#byId.has(messageId)) return;
    let end = this.messages.findLastIndex(({ id }) => id === messageId) + 1;
    while (this.messages[end]?.role === "tool") end++;
    for (const message of this.messages.splice(end)) this.#forget(message);
  }

  edit({ removed, replaced }: NonNullable<Content["edits"]>): void {
    const gone = new Set(removed);
    const changed = new Map(replaced.map((message) => [message.id, message]));
    const before = this.messages;
    for (const message of before) this.#forget(message);
    this.messages = before
      .filter(({ id }) => !gone.has(id))
      .map((held) => changed.get(held.id) ?? held);
    for (const message of this.messages) this.#remember(message);
  }

  /** What the server produced replaces what is held; what a client sent never does. */
  add(message: Message, from: "input" | "output"): void {
    const held =
      (message.role === "tool" && this.#results.get(message.toolCallId)) ||
      this.#byId.get(message.id);
    if (held && from === "input") return;
    const added = held ? merge(held, message) : message;
    if (held) {
      this.#forget(held);
      this.messages[this.messages.lastIndexOf(held)] = added;
    } else {
      this.messages.splice(this.#placeFor(added), 0, added);
    }
    this.#remember(added);
  }

  #placeFor(message: Message): number {
    const { messages } = this;
    if (message.role !== "tool" || !this.#callIds.has(message.toolCallId)) return messages.length;
    let index = messages.findLastIndex((held) =>
      callsOf(held).some(({ id }) => id === message.toolCallId),
    );
    do index++;
    while (messages[index]?.role === "tool");
    return index;
  }

  #remember(message: Message): void {
    this.#byId.set(message.id, message);
    if (message.role === "tool") this.#results.set(message.toolCallId, message);
    for (const { id } of callsOf(message)) this.#callIds.add(id);
  }

  #forget(message: Message): void {
    for (const { id } of callsOf(message)) this.#callIds.delete(id);
    this.#byId.delete(message.id);
    if (message.role === "tool") this.#results.delete(message.toolCallId);
  }
}

/** A later run can stream a call again, or add one, without the rest of its message. */
function merge(held: Message, later: Message): Message {
  if (held.role !== "assistant" || later.role !== "assistant") return later;
  const calls = new Map([...callsOf(later), ...callsOf(held)].map((call) => [call.id, call]));
  const order = new Set([...callsOf(held), ...callsOf(later)].map(({ id }) => id));
  const toolCalls = order.size > 0 ? [...order].map((id) => calls.get(id)!) : undefined;
  // Reopened, it grows, as on the client. A recovered run may instead restate it whole.
  const [before = "", after = ""] = [held.content, later.content];
  const content = after.startsWith(before) ? after : before + after;
  return { ...held, content: content || held.content, toolCalls };
}

export const contentOf = ({ input, output }: Turn): { input: Content; output?: Content } => ({
  input: JSON.parse(input) as Content,
  output: output === undefined ? undefined : (JSON.parse(output) as Content),
});

/** The state that a run ended with, or else started from. */
export const stateOf = ({ input, output }: ReturnType<typeof contentOf>): unknown =>
  output && "state" in output ? output.state : input.state;

/** The thread as it stood after a turn: the messages of that run and its ancestors, and its state. */
export async function readAncestry(store: Store, run: RunRecord, turn: number): Promise<Content> {
  const turns = new Map((await store.readTurns(run, 1, turn)).map((t) => [t.record.turn, t]));
  // A run that the caller saw live may have ended since. The caller gets its output as events.
  if (isLive(run)) delete turns.get(run.turn)?.output;
  const chain: Turn[] = [];
  for (let at = turns.get(turn); at; at = turns.get(at.record.history.follows?.turn ?? 0)) {
    chain.push(at);
  }

  const history = new History();
  let state: unknown;
  for (const ancestor of chain.reverse()) {
    const cut = ancestor.record.history.follows?.messageId;
    if (cut !== undefined) history.cutAfter(cut);
    const content = contentOf(ancestor);
    for (const message of content.input.messages) history.add(message, "input");
    if (content.output?.edits) history.edit(content.output.edits);
    for (const message of content.output?.messages ?? []) history.add(message, "output");
    state = stateOf(content);
  }
  return { messages: history.messages, state };
}
