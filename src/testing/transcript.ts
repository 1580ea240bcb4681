import type { Message, StateDeltaEvent } from "@ag-ui/core";
import jsonPatch from "fast-json-patch";
import { ensure, Violation } from "./violation.js";

export type Kind = "message" | "reasoning" | "activity" | "tool call";

/** What an item was opened with. A reopening has to agree. */
export interface Item {
  owner?: string;
  role?: string;
  name?: string;
  parentMessageId?: string;
  /** The call that a tool message answers. */
  answers?: string;
}

/** What a client holds after the events so far. It outlasts each run. */
export class Transcript {
  readonly items: Record<Kind, Map<string, Item>> = {
    message: new Map(),
    reasoning: new Map(),
    activity: new Map(),
    "tool call": new Map(),
  };
  /** Undefined until an input or a snapshot has shown it. */
  state: unknown;

  add(messages: readonly Message[]) {
    for (const message of messages) {
      const { id, role, subagentRunId: owner } = message;
      this.items[role === "reasoning" || role === "activity" ? role : "message"].set(id, {
        owner,
        role,
        name: "name" in message ? message.name : undefined,
        answers: role === "tool" ? message.toolCallId : undefined,
      });
      for (const call of (role === "assistant" && message.toolCalls) || []) {
        const known = this.items["tool call"].get(call.id);
        this.items["tool call"].set(call.id, { ...known, owner, name: call.function.name });
      }
    }
  }

  /** A snapshot deletes the messages that it leaves out, except reasoning and activities. */
  replace(messages: readonly Message[]) {
    this.items.message.clear();
    this.items["tool call"].clear();
    this.add(messages);
  }

  /** A result may replace an earlier one in place. Under a new id, clients would show both. */
  answer(toolCallId: string, messageId: string, owner: string | undefined) {
    ensure(
      this.items["tool call"].has(toolCallId),
      `tool call "${toolCallId}" is unknown (if the client holds it, pass \`history\`)`,
    );
    const { message: messages } = this.items;
    const replaced = messages.get(messageId);
    if (replaced) ensure(replaced.answers === toolCallId, `message id "${messageId}" is taken`);
    else {
      const isAnswered = [...messages.values()].some(({ answers }) => answers === toolCallId);
      ensure(!isAnswered, `tool call "${toolCallId}" already has a result under another id`);
    }
    messages.set(messageId, { owner, role: "tool", answers: toolCallId });
  }

  patch({ delta }: StateDeltaEvent) {
    if (this.state === undefined) return;
    try {
      this.state = jsonPatch.applyPatch(this.state, delta, true).newDocument;
    } catch (error) {
      throw new Violation(`its patch does not apply to the state (${(error as Error).name})`);
    }
  }
}
