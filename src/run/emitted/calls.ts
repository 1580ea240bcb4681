import { EventType, type AGUIEventOf, type ToolCall as ProtocolCall } from "@ag-ui/core";
import { MachineActor } from "../../../machines/actor.js";
import { toolMachine } from "../../../machines/tool.js";
import type { ToolSnapshot } from "../../../schema/documents.js";
import { relayMemo, sameArguments, type RelayMemo, type Result } from "../../thread/calls.js";
import type { AgentScope } from "../agent-scope.js";
import { adopt } from "../carried-calls.js";
import { illegal } from "../checks.js";
import type { Extras } from "../owner.js";
import type { ToolCall } from "../tool-call.js";
import { messageIdFor } from "./message-ids.js";

type Started = Pick<
  AGUIEventOf<EventType.TOOL_CALL_START>,
  "toolCallId" | "toolCallName" | "parentMessageId"
>;

/** A call whose arguments the agent is streaming. */
interface OpenCall {
  write(delta: string, extras?: Extras): void;
  end(extras?: Extras): void;
}

/** The calls of an agent that runs its own tools. They are recorded and redacted like ours. */
export class EmittedCalls {
  readonly #base: AgentScope;
  /** By the agent's own ids. */
  readonly #open = new Map<string, OpenCall>();

  constructor(base: AgentScope) {
    this.#base = base;
  }

  start(scope: AgentScope, event: Started, frontend: boolean, extras?: Extras): void {
    const { toolCallId: agentId, toolCallName } = event;
    if (this.#open.has(agentId)) illegal("TOOL_CALL_START names an open call");
    const earlier = this.#awaitingResult(this.#base.parts.mask.idOf(agentId));
    const begin = () => this.#begin(scope, event, frontend, extras);
    const open = earlier?.name === toolCallName ? repeatOf(earlier, begin) : begin();
    const close = () => open.end();
    scope.emitted.add(close);
    this.#open.set(agentId, {
      write: (delta, more) => open.write(delta, more),
      end(more) {
        scope.emitted.delete(close);
        open.end(more);
      },
    });
  }

  continue(
    event: AGUIEventOf<EventType.TOOL_CALL_ARGS | EventType.TOOL_CALL_END>,
    extras?: Extras,
  ): void {
    const open = this.#open.get(event.toolCallId) ?? illegal(`${event.type} names no open call`);
    if (event.type === EventType.TOOL_CALL_ARGS) return open.write(event.delta, extras);
    this.#open.delete(event.toolCallId);
    open.end(extras);
  }

  /** Records a call that only ever appears in a snapshot. Its result would otherwise be lost. */
  note(
    parentMessageId: string,
    { id, function: called }: ProtocolCall,
    frontend: boolean,
  ): ToolCall {
    const { calls, mask } = this.#base.parts;
    const made = new MachineActor(toolMachine, {
      input: calls.identify({ id, name: called.name }, "relay"),
    }).start();
    made.send({ type: "endArguments" });
    const memo: RelayMemo = { id, frontend };
    const call = calls.create(this.#base, {
      from: { snapshot: made.persisted<ToolSnapshot>() },
      parentMessageId,
      arguments: called.arguments,
      memo,
    });
    mask.noteCall(id, call.id);
    this.#base.keep(call);
    call.start();
    return call;
  }

  result(
    { toolCallId: agentId, messageId, content }: AGUIEventOf<EventType.TOOL_CALL_RESULT>,
    extras?: Extras,
  ): void {
    const { mask, output } = this.#base.parts;
    // The stock client takes a result ahead of its call's end, too.
    this.#open.get(agentId)?.end();
    const call = this.resolve(mask.idOf(agentId), content);
    if (!call?.resultId) return;
    const holderOf = (id: string) => output.transcript.get(id);
    const isNew = call.runId === this.#base.parts.start.record.runId;
    // The result of an earlier run's call may have to replace what the client holds for it.
    if (isNew || call.resultId.endsWith(`:tool:${call.id}`))
      call.resultId = messageIdFor(
        messageId,
        { role: "tool", toolCallId: call.id },
        holderOf,
        false,
      );
    // The agent does not wait for the store, so its result keeps its place among its events.
    const isRedacted = call.result?.published !== undefined;
    call.announce({ extras: isRedacted ? { timestamp: extras?.timestamp } : extras });
  }

  /** Gives a call its result, and returns it. Nothing, if it has one already or is not the agent's to answer. */
  resolve(toolCallId: string, content: Result["content"]): ToolCall | undefined {
    const { calls, output } = this.#base.parts;
    const call = this.#awaitingResult(toolCallId, "unknown");
    const memo = call && relayMemo(call);
    if (!memo) return undefined;
    output.measure(content);
    if (memo.frontend) {
      memo.standIn = content;
      return undefined;
    }
    call.send({ type: "resolve" }, { result: calls.redact(call.name, content) });
    return call;
  }

  keepSignature(toolCallId: string, encryptedValue: string): void {
    const call = this.#base.parts.calls.liveCall(toolCallId);
    const memo = call && relayMemo(call);
    if (memo) memo.encryptedValue = encryptedValue;
  }

  /** A relayed call of this run or an earlier one that has no result yet, or only one of the kind named. */
  #awaitingResult(toolCallId: string, also?: "unknown"): ToolCall | undefined {
    const { calls } = this.#base.parts;
    const known = calls.known(toolCallId)?.snapshot;
    if (
      known?.context.executor !== "relay" ||
      !["relayed", "unreported", also].includes(known.value as string)
    )
      return undefined;
    return calls.liveCall(toolCallId) ?? adopt(this.#base, calls.pastCall(toolCallId)!);
  }

  #begin(scope: AgentScope, event: Started, frontend: boolean, extras?: Extras): OpenCall {
    const { calls, mask, output, reasoning } = scope.parts;
    const { toolCallId: id, toolCallName: name } = event;
    const input = calls.identify({ id, name }, "relay");
    const claimant = { role: "assistant", subagentRunId: scope.subagentRunId } as const;
    // A client puts a call without a parent in a message that has the call's id.
    const wanted = event.parentMessageId || input.toolCallId;
    const parentId = messageIdFor(wanted, claimant, (held) => output.transcript.get(held));
    const parentMessageId = event.parentMessageId || parentId !== wanted ? parentId : undefined;
    const memo: RelayMemo = { id, frontend };
    const call = calls.create(scope, { from: { input }, parentMessageId, arguments: "", memo });
    mask.noteCall(id, call.id);
    reasoning.precedes(parentId);
    scope.keep(call);
    call.start(extras);
    return {
      write: (delta, more) => call.write(delta, more),
      end: (more) => call.send({ type: "endArguments" }, { extras: more }),
    };
  }
}

/**
 * Agents that replay a node stream its open call again. That is held back until its arguments show
 * whether it is the call that clients have, or another under the same id.
 */
function repeatOf(earlier: ToolCall, begin: () => OpenCall): OpenCall {
  let args: string | undefined = "";
  return {
    write(delta) {
      if (args !== undefined) args += delta;
    },
    end(extras) {
      const whole = args;
      args = undefined;
      if (whole === undefined || whole === "" || sameArguments(whole, earlier.arguments ?? ""))
        return;
      const another = begin();
      another.write(whole);
      another.end(extras);
    },
  };
}
