import {
  EventType,
  type AGUIEvent,
  type AGUIEventOf,
  type Interrupt,
  type Message,
} from "@ag-ui/core";
import { EventSchema, InterruptSchema } from "@ag-ui/core/schemas";
import { RunError } from "../errors.js";
import { memberName } from "../input/member.js";
import { shapeReader, type Walk } from "../input/shape.js";
import { illegal, isUsableId } from "./checks.js";
import type { Lane } from "./lane.js";
import { RelayedCalls } from "./relayed-calls.js";
import { Steps } from "./steps.js";
import { Subagent } from "./subagent.js";
import { Text, type Extras } from "./text.js";

let readers: Record<"event" | "interrupt", ReturnType<typeof shapeReader>> | undefined;

/** A validated copy with only the members that the protocol defines. */
function read<Value>(kind: "event" | "interrupt", value: Value): Value | undefined {
  readers ??= { event: shapeReader(EventSchema), interrupt: shapeReader(InterruptSchema) };
  const walk: Walk = {
    path: [kind],
    unknown() {},
    invalid: (problem) => illegal(`${memberName(walk.path)} ${problem}`),
  };
  const known = readers[kind](value, walk);
  return typeof known === "object" ? (known as Value) : undefined;
}

/** A client whose history held such an id would have its next input refused. */
function checkIds(event: AGUIEvent): void {
  const {
    messageId,
    parentMessageId,
    subagentRunId,
    messages = [],
  } = event as Partial<
    Record<"messageId" | "parentMessageId" | "subagentRunId", string> & { messages: Message[] }
  >;
  const ids = [
    messageId,
    parentMessageId || undefined,
    subagentRunId,
    ...messages.map(({ id }) => id),
  ];
  if (ids.some((id) => id !== undefined && !isUsableId(id))) {
    illegal(`${event.type} has an id that is empty, too long or not well-formed`);
  }
}

function extrasOf({ metadata, timestamp, rawEvent }: AGUIEvent): Extras | undefined {
  const none = metadata === undefined && timestamp === undefined && rawEvent === undefined;
  return none ? undefined : { metadata, timestamp, rawEvent };
}

/** Passes events that an agent wrote itself through the machines, which decide what is legal. */
export class Intake {
  readonly #base: Lane;
  readonly #calls: RelayedCalls;
  readonly #subagents = new Map<string, Subagent>();
  readonly #texts = new Map<string, { text: Text; lane: Lane }>();

  constructor(base: Lane) {
    this.#base = base;
    this.#calls = new RelayedCalls(base);
  }

  interrupt(given: Interrupt): void {
    const interrupt = read("interrupt", given)!;
    const { toolCallId, subagentRunId } = interrupt;
    if (toolCallId !== undefined) interrupt.toolCallId = this.#calls.idOf(toolCallId);
    if (subagentRunId !== undefined && !this.#subagents.has(subagentRunId)) {
      delete interrupt.subagentRunId;
    }
    this.#base.run.interrupts.pass(interrupt);
  }

  take(given: AGUIEvent, frontend = false): void {
    const event = read("event", given);
    // A type from a later version of the protocol.
    if (!event) return;
    const { run } = this.#base;
    if (event.type.startsWith("REASONING") && !run.settings.publish?.reasoning) {
      if (event.type === EventType.REASONING_ENCRYPTED_VALUE) this.#calls.keepEncrypted(event);
      return;
    }
    checkIds(event);
    const extras = extrasOf(event);

    switch (event.type) {
      case EventType.TEXT_MESSAGE_START:
      case EventType.REASONING_MESSAGE_START:
        return this.#openText(event);
      case EventType.TEXT_MESSAGE_CONTENT:
      case EventType.REASONING_MESSAGE_CONTENT:
        return this.#textOf(event).text.write(event.delta, extras);
      case EventType.TEXT_MESSAGE_END:
      case EventType.REASONING_MESSAGE_END: {
        const { text, lane } = this.#textOf(event);
        lane.named.delete(textKey(event));
        return text.close(extras);
      }
      // Each reasoning message is given a span of its own.
      case EventType.REASONING_START:
      case EventType.REASONING_END:
        return;
      case EventType.REASONING_ENCRYPTED_VALUE:
        this.#calls.keepEncrypted(event);
        if (event.subtype === "tool-call") event.entityId = this.#calls.idOf(event.entityId);
        return this.#pass(event);

      case EventType.TOOL_CALL_START:
        return this.#calls.start(this.#laneOf(event), event, frontend, extras);
      case EventType.TOOL_CALL_ARGS:
      case EventType.TOOL_CALL_END:
        return this.#calls.continue(event, extras);
      case EventType.TOOL_CALL_RESULT:
        return this.#calls.resolve(event, extras);
      case EventType.MESSAGES_SNAPSHOT:
        // A subagent's messages are not the thread's.
        if (this.#base.parentage) return;
        return this.#pass({ ...event, messages: this.#calls.forClients(event.messages) });

      case EventType.STEP_STARTED:
      case EventType.STEP_FINISHED:
        return this.#step(event, extras);
      case EventType.STATE_SNAPSHOT:
        return run.state.replace(event.snapshot, extras);
      case EventType.STATE_DELTA:
        try {
          return run.state.patch(event.delta, extras);
        } catch (error) {
          if (error instanceof RunError) throw error;
          return illegal("STATE_DELTA does not apply to the state");
        }
      case EventType.ACTIVITY_DELTA:
        if (run.publisher.transcript.get(event.messageId)?.role !== "activity") {
          illegal("ACTIVITY_DELTA comes before its snapshot");
        }
        return this.#pass(event);
      case EventType.ACTIVITY_SNAPSHOT:
      case EventType.CUSTOM:
      case EventType.RAW:
        return this.#pass(event);

      case EventType.SUBAGENT_STARTED:
        return this.#startSubagent(event);
      case EventType.SUBAGENT_FINISHED: {
        const { lane } = Object.assign(this.#subagentOf(event.subagentRunId), {
          extras: { ...extras, result: event.result, outcome: event.outcome },
        });
        return lane.send({ type: "finish", awaiting: event.outcome?.type === "suspended" });
      }
      case EventType.SUBAGENT_ERROR: {
        const failure = new RunError("agent_error", { cause: new Error(event.message) });
        return run.fail(failure, this.#subagentOf(event.subagentRunId).lane);
      }
      default:
        return illegal(`${event.type} cannot be emitted`);
    }
  }

  #pass(event: AGUIEvent): void {
    // `type` leads, as it does in every event that we write.
    this.#laneOf(event).publish(Object.assign({ type: event.type }, event));
  }

  #laneOf(event: AGUIEvent): Lane {
    const subagentRunId = "subagentRunId" in event ? event.subagentRunId : undefined;
    if (typeof subagentRunId !== "string") return this.#base;
    // Announcing a subagent is optional for the agent, but its lane has to be closed in the end.
    if (!this.#subagents.has(subagentRunId))
      this.#startSubagent({ subagentRunId, name: subagentRunId });
    return this.#subagentOf(subagentRunId).lane;
  }

  #subagentOf(subagentRunId: string): Subagent {
    const subagent = this.#subagents.get(subagentRunId);
    return subagent?.lane.working
      ? subagent
      : illegal("An event names a subagent that is not running");
  }

  #startSubagent(event: Omit<AGUIEventOf<EventType.SUBAGENT_STARTED>, "type">): void {
    const { subagentRunId, parentSubagentRunId: parentId, parentToolCallId } = event;
    if (this.#subagents.has(subagentRunId)) illegal("A subagent's id is used twice");
    const parent = parentId === undefined ? this.#base : this.#subagentOf(parentId).lane;
    const started = {
      ...event,
      parentToolCallId: parentToolCallId && this.#calls.idOf(parentToolCallId),
    };
    this.#subagents.set(subagentRunId, new Subagent(parent, started, true));
  }

  #openText(event: AGUIEventOf<EventType.TEXT_MESSAGE_START | EventType.REASONING_MESSAGE_START>) {
    const { messageId, role = "assistant" } = event;
    const key = textKey(event);
    const lane = this.#laneOf(event);
    const held = lane.run.publisher.transcript.get(messageId);
    if (this.#texts.get(key)?.lane.named.has(key)) illegal(`${event.type} names an open message`);
    if (held && (held.role !== role || held.subagentRunId !== lane.parentage?.subagentRunId)) {
      illegal(`${event.type} names a message of another role or owner`);
    }
    const text = new Text(lane, { messageId, kind: role === "reasoning" ? "reasoning" : "text" });
    this.#texts.set(key, { text, lane });
    lane.named.set(key, text);
    if (event.type === EventType.REASONING_MESSAGE_START) return text.open(extrasOf(event));
    lane.latest.text = messageId;
    text.open({ ...extrasOf(event), role: event.role ?? "assistant", name: event.name });
  }

  #textOf(event: { type: EventType; messageId: string }) {
    const key = textKey(event);
    const open = this.#texts.get(key);
    return open?.lane.named.has(key) ? open : illegal(`${event.type} names no open message`);
  }

  #step(event: AGUIEventOf<EventType.STEP_STARTED | EventType.STEP_FINISHED>, extras?: Extras) {
    const lane = this.#laneOf(event);
    const key = `step ${event.stepName}`;
    const open = lane.named.get(key);
    if (event.type === EventType.STEP_FINISHED) {
      lane.named.delete(key);
      return open ? open.close(extras) : illegal("STEP_FINISHED names no open step");
    }
    if (open) illegal("STEP_STARTED names an open step");
    const step = new Steps(lane, event.stepName);
    lane.named.set(key, { close: (closing) => step.send("close", closing) });
    step.send("completion", extras);
  }
}

const textKey = ({ type, messageId }: { type: EventType; messageId: string }) =>
  `${type.startsWith("TEXT") ? "text" : "reasoning"} ${messageId}`;
