import type { Message } from "@ag-ui/core";
import type { Content, RunRecord } from "../../schema/documents.js";
import { isLive, type Store, type Turn } from "../store/store.js";
import { callsOf } from "./transcript.js";

/** A thread's messages in the order that a client shows them, with one result to a call. */
class History {
  readonly messages: Message[] = [];
  readonly #byId = new Map<string, Message>();
  readonly #results = new Map<string, Message>();

  cutAfter(messageId: string): void {
    if (!this.#byId.has(messageId)) return;
    while (this.messages.at(-1)!.id !== messageId) this.#forget(this.messages.pop()!);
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
    this.#byId.set(added.id, added);
    if (added.role === "tool") this.#results.set(added.toolCallId, added);
  }

  #placeFor(message: Message): number {
    const { messages } = this;
    if (message.role !== "tool") return messages.length;
    let index = messages.findLastIndex((held) =>
      callsOf(held).some(({ id }) => id === message.toolCallId),
    );
    if (index === -1) return messages.length;
    do index++;
    while (messages[index]?.role === "tool");
    return index;
  }

  #forget(message: Message): void {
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
  return { ...held, content: later.content || held.content, toolCalls };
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
    for (const message of content.output?.messages ?? []) history.add(message, "output");
    state = stateOf(content);
  }
  return { messages: history.messages, state };
}
