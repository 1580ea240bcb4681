import { isDeepStrictEqual } from "node:util";
import {
  EventType,
  mergeMetadata,
  type AGUIEvent,
  type AssistantMessage,
  type Message,
  type Metadata,
  type ToolCall,
} from "@ag-ui/core";
import jsonPatch from "fast-json-patch";
import type { Content } from "../../schema/documents.js";

export const TOOL_PROGRESS = "TOOL_PROGRESS";

/** Folds one run's published events into the messages that a client ends up holding. */
export class Transcript {
  /** What a snapshot did to the messages that the run started from. */
  edits: Content["edits"];
  #messages = new Map<string, Message>();
  #calls = new Map<string, ToolCall>();
  readonly #history: readonly Message[];

  /** `history` is what the run started from, which is stored already. */
  constructor(history: readonly Message[] = []) {
    this.#history = history;
  }

  get messages(): Message[] {
    return [...this.#messages.values()];
  }

  get(messageId: string): Message | undefined {
    return this.#messages.get(messageId);
  }

  apply(event: AGUIEvent): void {
    const target = this.#fold(event);
    if (target && event.metadata) target.metadata = mergeMetadata(target.metadata, event.metadata);
  }

  /** Returns what the event's metadata belongs to. */
  #fold(event: AGUIEvent): { metadata?: Metadata } | undefined {
    switch (event.type) {
      case EventType.TEXT_MESSAGE_CONTENT:
      case EventType.REASONING_MESSAGE_CONTENT: {
        const message = this.#messages.get(event.messageId) as AssistantMessage | undefined;
        if (message) message.content = (message.content ?? "") + event.delta;
        return message;
      }
      case EventType.TEXT_MESSAGE_START:
      case EventType.REASONING_MESSAGE_START: {
        const { messageId: id, role = "assistant", subagentRunId } = event;
        const name = "name" in event ? event.name : undefined;
        return this.get(id) ?? this.#add({ id, role, content: "", name, subagentRunId } as Message);
      }
      case EventType.TEXT_MESSAGE_END:
      case EventType.REASONING_MESSAGE_END:
        return this.get(event.messageId);
      case EventType.TOOL_CALL_START: {
        const { toolCallId, toolCallName: name, subagentRunId } = event;
        const held = this.#calls.get(toolCallId);
        if (held) return held;
        const id = event.parentMessageId || toolCallId;
        const parent = this.get(id) ?? this.#add({ id, role: "assistant", subagentRunId });
        const call: ToolCall = {
          id: toolCallId,
          type: "function",
          function: { name, arguments: "" },
        };
        if (parent.role === "assistant") (parent.toolCalls ??= []).push(call);
        this.#calls.set(toolCallId, call);
        return call;
      }
      case EventType.TOOL_CALL_ARGS: {
        const call = this.#calls.get(event.toolCallId);
        if (call) call.function.arguments += event.delta;
        return call;
      }
      case EventType.TOOL_CALL_END:
        return this.#calls.get(event.toolCallId);
      case EventType.TOOL_CALL_RESULT: {
        const { messageId: id, toolCallId, content, subagentRunId } = event;
        return this.#add({ id, role: "tool", toolCallId, content, subagentRunId });
      }
      case EventType.REASONING_ENCRYPTED_VALUE: {
        const entity = (event.subtype === "message" ? this.#messages : this.#calls).get(
          event.entityId,
        );
        if (entity) Object.assign(entity, { encryptedValue: event.encryptedValue });
        return undefined;
      }
      case EventType.ACTIVITY_SNAPSHOT: {
        const { messageId: id, activityType, subagentRunId } = event;
        if (activityType === TOOL_PROGRESS) return undefined;
        if (event.replace === false && this.#messages.has(id)) return this.get(id);
        const content = structuredClone(event.content);
        return this.#add({ id, role: "activity", activityType, content, subagentRunId });
      }
      case EventType.ACTIVITY_DELTA: {
        const message = this.get(event.messageId);
        if (message?.role !== "activity") return undefined;
        message.activityType = event.activityType;
        message.content = patchInPlace(message.content, event.patch);
        return message;
      }
      case EventType.MESSAGES_SNAPSHOT:
        this.#replace(event.messages);
        return undefined;
      default:
        return undefined;
    }
  }

  #add(message: Message): Message {
    this.#messages.set(message.id, message);
    return message;
  }

  #replace(snapshot: Message[]): void {
    const roles = new Set(snapshot.map(({ role }) => role));
    const ids = new Set(snapshot.map(({ id }) => id));
    const isOmitted = ({ id, role }: Message) =>
      !ids.has(id) && (roles.has(role) || (role !== "activity" && role !== "reasoning"));
    for (const message of this.messages.filter(isOmitted)) this.#messages.delete(message.id);

    const stored = new Map(this.#history.map((message) => [message.id, message]));
    const replaced: Message[] = [];
    for (const message of snapshot) {
      const earlier = this.#messages.has(message.id) ? undefined : stored.get(message.id);
      if (earlier) {
        if (!isDeepStrictEqual(earlier.content || "", message.content || ""))
          replaced.push(message);
        continue;
      }
      const copy = this.#add(structuredClone(message));
      for (const call of callsOf(copy)) this.#calls.set(call.id, call);
    }
    const removed = this.#history.filter(isOmitted).map(({ id }) => id);
    this.edits = removed.length + replaced.length > 0 ? { removed, replaced } : undefined;
  }
}

export const callsOf = (message: Message): readonly ToolCall[] =>
  (message.role === "assistant" && message.toolCalls) || [];

/** Changes a document that the caller owns. Throws, perhaps half way, if the patch does not fit. */
export const patchInPlace = <Document>(document: Document, patch: readonly object[]): Document =>
  jsonPatch.applyPatch(document, structuredClone(patch) as jsonPatch.Operation[], true).newDocument;
