import type { Message } from "@ag-ui/core";
import type { RunRecord } from "../../schema/documents.js";
import { NotFoundError } from "../errors.js";
import { MessageList } from "../protocol/message-list.js";
import { callsOf } from "../protocol/messages.js";
import type { Store, Turn } from "../store/store.js";
import { NO_STATE, type Thread } from "./thread.js";

/** A run's input or output in format 1: the messages that it added, by id, and the whole state. */
interface Content {
  messages: Message[];
  state?: unknown;
  /** What a message snapshot did to earlier turns' messages. */
  edits?: { removed: string[]; replaced: Message[] };
}

/** Every turn holds the state twice, so turns are read a few at a time unless they prove small. */
const MOST_TURNS_AT_ONCE = 16;
const SMALL_CHARS = 1024 * 1024;

/** Reads a thread that was last written in format 1. Its next turn stores it whole, in the current one. */
export async function readFormat1(
  store: Store,
  run: RunRecord,
  withOutput: boolean,
): Promise<Thread> {
  const cuts = await ancestryOf(store, run);
  let list = new MessageList();
  let state: unknown = NO_STATE;

  for await (const { turn, input, output } of turnsOf(store, run, Math.min(...cuts.keys()))) {
    if (!cuts.has(turn)) continue;
    const cut = list.find(cuts.get(turn) ?? "");
    if (cut) list.cutAfter(cut);
    const sent = JSON.parse(input!) as Content;
    for (const message of sent.messages) if (!heldIn(list, message)) list.add(message);
    state = sent.state;
    if (output === undefined || (turn === run.turn && !withOutput)) continue;

    const produced = JSON.parse(output) as Content;
    if (produced.edits) list = edited(list, produced.edits);
    for (const message of produced.messages) {
      const held = heldIn(list, message);
      if (held) list.replace(held, merge(held.message, message));
      else list.add(message);
    }
    if ("state" in produced) state = produced.state;
  }
  return { messages: list.messages, state, marks: [] };
}

/** The turns that a run descends from, each with the message after which it cut the thread. */
async function ancestryOf(store: Store, run: RunRecord): Promise<Map<number, string | undefined>> {
  const earlier = await store.listRuns(run, { limit: run.turn - 1, beforeTurn: run.turn });
  const byTurn = new Map(earlier.map((record) => [record.turn, record]));
  const cuts = new Map<number, string | undefined>();
  for (let at: RunRecord | undefined = run; at; at = byTurn.get(at.history.follows?.turn ?? 0)) {
    cuts.set(at.turn, at.history.follows?.messageId);
  }
  return cuts;
}

async function* turnsOf(store: Store, run: RunRecord, first: number): AsyncGenerator<Turn> {
  for (let from = first, count = 1; from <= run.turn;) {
    const to = Math.min(run.turn, from + count - 1);
    const turns = await store.readTurns(run, from, to, ["input", "output"]);
    if (turns.length <= to - from) throw new NotFoundError("thread");
    yield* turns;
    const chars = turns.reduce(
      (sum, { input = "", output = "" }) => sum + input.length + output.length,
      0,
    );
    count = chars < SMALL_CHARS ? Math.min(2 * count, MOST_TURNS_AT_ONCE) : 1;
    from = to + 1;
  }
}

const heldIn = (list: MessageList, message: Message) =>
  (message.role === "tool" && list.resultOf(message.toolCallId)) || list.find(message.id);

function edited(
  list: MessageList,
  { removed, replaced }: NonNullable<Content["edits"]>,
): MessageList {
  const gone = new Set(removed);
  const changed = new Map(replaced.map((message) => [message.id, message]));
  return new MessageList(
    list.messages.filter(({ id }) => !gone.has(id)).map((held) => changed.get(held.id) ?? held),
  );
}

/** A later run can stream a call again, or add one, without the rest of its message. */
function merge(held: Message, later: Message): Message {
  if (held.role !== "assistant" || later.role !== "assistant") return later;
  const calls = new Map([...callsOf(later), ...callsOf(held)].map((call) => [call.id, call]));
  const order = new Set([...callsOf(held), ...callsOf(later)].map(({ id }) => id));
  const toolCalls = order.size > 0 ? [...order].map((id) => calls.get(id)!) : undefined;
  // A message that is opened again grows. A recovered run may instead restate it whole.
  const [before = "", after = ""] = [held.content, later.content];
  const content = after.startsWith(before) ? after : before + after;
  return { ...held, content: content || held.content, ...(toolCalls && { toolCalls }) };
}
