import { EventType, type AGUIEventOf, type Message, type ToolMessage } from "@ag-ui/core";
import { callsOf, isInstruction } from "../protocol/messages.js";
import type { RunCall } from "./calls.js";
import { illegal } from "./checks.js";
import type { Lane } from "./lane.js";
import { asText, redacted, relayMemo, sameArguments, type RelayMemo } from "./results.js";
import type { Extras } from "./text.js";

type Started = Pick<
  AGUIEventOf<EventType.TOOL_CALL_START>,
  "toolCallId" | "toolCallName" | "parentMessageId"
>;

/** The calls of an agent that runs its own tools. They are recorded and redacted like ours. */
export class RelayedCalls {
  readonly #base: Lane;
  /** By the agent's own ids. */
  readonly #calls = new Map<string, RunCall>();

  /**
   * Agents that replay a node on resume stream its open call again. That is held back until its
   * arguments show whether it is the call that the client has, or another under the same id.
   */
  readonly #replays = new Map<string, { earlier: RunCall; args: string; start(): void }>();

  constructor(base: Lane) {
    this.#base = base;
    for (const call of base.run.calls.all) {
      const memo = relayMemo(call);
      if (memo) this.#calls.set(memo.id, call).set(call.id, call);
    }
  }

  idOf(agentId: string): string {
    return this.#calls.get(agentId)?.id ?? agentId;
  }

  start(lane: Lane, event: Started, frontend: boolean, extras?: Extras): void {
    const { toolCallId: id, toolCallName: name } = event;
    const earlier = this.#calls.get(id);
    if (earlier?.inherited && earlier.name === name && !earlier.result) {
      this.#replays.set(id, {
        earlier,
        args: "",
        start: () => this.#open(lane, event, frontend, extras),
      });
    } else this.#open(lane, event, frontend, extras);
  }

  #open(lane: Lane, event: Started, frontend: boolean, extras?: Extras): void {
    const { toolCallId: id, toolCallName: name } = event;
    const parentMessageId = event.parentMessageId || undefined;
    const earlier = this.#calls.get(id);
    if (earlier?.state.value === "streaming") illegal("TOOL_CALL_START names an open call");
    const parent = lane.run.publisher.transcript.get(parentMessageId ?? "");
    if (parent && parent.subagentRunId !== lane.parentage?.subagentRunId) {
      illegal("TOOL_CALL_START names a message of another owner");
    }
    const call = lane.run.calls.open(
      lane,
      { id, name, executor: "relay" },
      parentMessageId,
      extras,
    );
    call.memo = { id, frontend } satisfies RelayMemo;
    this.#calls.set(id, call);
    lane.named.set(`call ${call.id}`, { close: () => call.send({ type: "endArguments" }) });
  }

  continue(
    event: AGUIEventOf<EventType.TOOL_CALL_ARGS | EventType.TOOL_CALL_END>,
    extras?: Extras,
  ) {
    const replay = this.#replays.get(event.toolCallId);
    if (replay) {
      if (event.type === EventType.TOOL_CALL_ARGS) {
        replay.args += event.delta;
        return;
      }
      this.#replays.delete(event.toolCallId);
      if (sameArguments(replay.args, replay.earlier.arguments)) return;
      replay.start();
      this.#calls.get(event.toolCallId)!.write(replay.args);
    }
    const call = this.#calls.get(event.toolCallId);
    if (call?.state.value !== "streaming") return illegal(`${event.type} names no open call`);
    if (event.type === EventType.TOOL_CALL_ARGS) return call.write(event.delta, extras);
    call.speaker.named.delete(`call ${call.id}`);
    call.send({ type: "endArguments" }, undefined, extras);
  }

  resolve(
    event: { toolCallId: string; messageId: string; content: ToolMessage["content"] },
    extras?: Extras,
  ) {
    const { run } = this.#base;
    const { toolCallId, messageId, content } = event;
    let call = this.#calls.get(toolCallId);
    const past = run.calls.past(toolCallId);
    if (!call && past?.snapshot.value === "unknown" && past.snapshot.context.executor === "relay") {
      this.#calls.set(toolCallId, (call = run.calls.adopt(past)));
    }
    if (!call && run.calls.isTaken(toolCallId)) return;
    if (!call || call.state.value === "streaming") {
      return illegal("TOOL_CALL_RESULT names a call that is unknown or still open");
    }
    // A call keeps its first result.
    if (!call.state.can({ type: "resolve" })) return;
    run.measure(content);
    call.send({ type: "resolve" }, run.calls.redact(call, content));
    // The agent does not wait for the store, so its result keeps its place among its events.
    run.calls.announce(call, { ...extras, messageId });
  }

  keepEncrypted(event: AGUIEventOf<EventType.REASONING_ENCRYPTED_VALUE>): void {
    const call = event.subtype === "tool-call" ? this.#calls.get(event.entityId) : undefined;
    const memo = call && relayMemo(call);
    if (memo) memo.encryptedValue = event.encryptedValue;
  }

  /**
   * An agent's snapshot is its own view: it has the true results, and lacks what was kept from it.
   * This gives the clients' view instead.
   */
  forClients(snapshot: Message[]): Message[] {
    const { settings, admitted } = this.#base.run;
    const withReasoning = settings.publish?.reasoning === true;
    const sent = admitted.thread.messages;
    const users = new Map(sent.filter(({ role }) => role === "user").map((m) => [m.id, m]));
    const ids = new Set(snapshot.map(({ id }) => id));
    const allowed = settings.allowFromClient;
    const shown = allowed?.instructions
      ? []
      : sent.filter((m) => isInstruction(m) && !ids.has(m.id));

    for (const message of snapshot) {
      if (message.role === "reasoning" && !withReasoning) continue;
      for (const call of callsOf(message)) {
        this.#adoptUnstreamed(message.id, call.id, call.function);
        call.id = this.idOf(call.id);
        if (!withReasoning) delete call.encryptedValue;
      }
      if (!withReasoning && "encryptedValue" in message) delete message.encryptedValue;
      if (message.role === "tool") shown.push(this.#redactResult(message));
      else shown.push((!allowed?.urls && users.get(message.id)) || message);
    }
    return shown;
  }

  /** A call that only ever appears in a snapshot needs a record too, or its result would be lost. */
  #adoptUnstreamed(
    parentMessageId: string,
    toolCallId: string,
    called: { name: string; arguments: string },
  ) {
    const { run } = this.#base;
    if (this.#calls.has(toolCallId) || run.calls.isTaken(toolCallId)) return;
    this.start(this.#base, { toolCallId, toolCallName: called.name, parentMessageId }, false);
    this.continue({ type: EventType.TOOL_CALL_ARGS, toolCallId, delta: called.arguments });
    this.continue({ type: EventType.TOOL_CALL_END, toolCallId });
  }

  #redactResult({ error, ...message }: ToolMessage): ToolMessage {
    const { calls, settings } = this.#base.run;
    if (this.#calls.get(message.toolCallId)?.state.value === "relayed") {
      this.resolve({ ...message, messageId: message.id });
    }
    const toolCallId = this.idOf(message.toolCallId);
    const known = calls.known(toolCallId);
    if (known?.snapshot.value === "delegated") return { ...message, toolCallId, error };
    const name = known?.snapshot.context.name ?? "";
    const { content, published } =
      known?.result ?? redacted(message.content, name, settings.redact);
    const shown = published ?? content;
    return { ...message, toolCallId, content: shown, error: error && asText(shown) };
  }
}
