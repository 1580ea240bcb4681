import type { Message } from "@ag-ui/core";
import { interruptMachine } from "../../machines/interrupt.js";
import { callStage, type StoredInterrupt, type ToolSnapshot } from "../../schema/documents.js";
import { callsOf } from "../protocol/messages.js";
import { sha256 } from "../input/canonical.js";
import { actorOf } from "./actors.js";
import type { RunCall } from "./calls.js";
import type { Admitted, LiveRun } from "./live-run.js";
import { resultTexts, sameArguments } from "./results.js";

/** What a run takes over from earlier ones: unsettled calls, and the decisions about them. */
export class Inheritance {
  /** Approved calls of unknown outcome whose approval was sent again. */
  readonly retryable = new Set<RunCall>();
  /** Frontend calls that shared a step with an approval, and that the client has yet to answer. */
  readonly reopened = new Set<RunCall>();
  readonly #run: LiveRun;
  readonly #admitted: Admitted;
  readonly #interruptsOf = new Map<string, StoredInterrupt[]>();
  #history: Index | undefined;
  #sent: Index | undefined;

  constructor(run: LiveRun, admitted: Admitted) {
    this.#run = run;
    this.#admitted = admitted;
    for (const stored of admitted.record.interrupts) {
      const { toolCallId } = stored.snapshot.context;
      if (toolCallId === undefined) continue;
      this.#interruptsOf.set(toolCallId, [...(this.#interruptsOf.get(toolCallId) ?? []), stored]);
    }
  }

  get #inHistory(): Index {
    return (this.#history ??= indexOf(this.#admitted.thread.messages));
  }

  get #inInput(): Index {
    const { parsed, sendsOnlyNew } = this.#admitted;
    if (sendsOnlyNew && !this.#wasBehind) return this.#inHistory;
    return (this.#sent ??= indexOf(parsed.input.messages));
  }

  get #wasBehind(): boolean {
    return this.#admitted.record.history.requester?.keeps !== undefined;
  }

  /** A result for a call on an abandoned branch would be an orphan on the client. */
  shows(toolCallId: string): boolean {
    return this.#inHistory.calls.has(toolCallId);
  }

  /** The id of the tool message that the client holds for a call, which a result must replace. */
  heldResultId(toolCallId: string): string | undefined {
    const stored = this.#inHistory.results.get(toolCallId);
    const sent = this.#inInput.results.get(toolCallId);
    const isUsable =
      sent && !this.#run.publisher.transcript.get(sent) && !(stored && this.#wasBehind);
    return isUsable ? sent : stored;
  }

  /** The answer to a call's own question. */
  payloadFor(call: RunCall): unknown {
    const question = this.#interruptsOf.get(call.id)?.find(({ kind }) => kind === "question");
    return question && this.#entryFor(question)?.payload;
  }

  wasApproved(call: RunCall): boolean {
    return this.#interruptsOf.get(call.id)?.some(({ kind }) => kind === "approval") ?? false;
  }

  /** The server's calls that this run's resume answered for. */
  get resumed(): RunCall[] {
    if (this.#admitted.resumption.entries.size === 0) return [];
    return this.#run.calls.all.filter(
      ({ id, executor }) =>
        executor === "server" &&
        this.#interruptsOf.get(id)?.some((stored) => this.#entryFor(stored)),
    );
  }

  /** Some relayed agents report no result for a call that only asked: its answer is the result. */
  settleByAnswer(call: RunCall): void {
    const [asked] = this.#interruptsOf.get(call.id) ?? [];
    const entry = asked && this.#entryFor(asked);
    const { raised } = this.#run.interrupts;
    const stillAsked =
      this.#admitted.resumption.open.length > 0 ||
      raised.some(({ interrupt }) => interrupt.toolCallId === call.id);
    if (!entry || call.executor !== "relay" || call.result || stillAsked) return;
    if (asked.snapshot.value === "approved") {
      const content = `${resultTexts.answered} ${JSON.stringify(entry.payload ?? null)}`;
      call.send({ type: "resolve" }, { content });
    } else call.send({ type: "deny" }, { content: resultTexts.declined });
  }

  async takeOver(): Promise<void> {
    const { calls, root, instance } = this.#run;
    const { record, thread } = this.#admitted;
    const carried = new Map(record.calls.map((call) => [call.context.toolCallId, call]));
    const ids = new Set([...carried.keys(), ...this.#interruptsOf.keys()]);
    // Read after admission: a thread that was erased meanwhile has no arguments to run with.
    await calls.loadThread(thread.messages, [...ids]);
    // A client that lost its connection during a call has yet to be told that it is unknown.
    for (const id of record.usedTools ? this.#inInput.calls.keys() : []) {
      if (calls.past(id)?.stage === callStage.unknown && !this.#inInput.results.has(id))
        ids.add(id);
    }

    for (const { snapshot, interrupt } of instance.inspect ? record.interrupts : []) {
      actorOf(interruptMachine, {
        snapshot,
        ...root.inspectionOf(`interrupt ${interrupt.id}`),
      }).start();
    }
    for (const id of ids) {
      const stored = calls.past(id);
      if (!stored) continue;
      const unsettled = stored.stage === callStage.open ? carried.get(id) : undefined;
      const call = calls.adopt(stored, unsettled);
      this.#continue(call, unsettled);
      if (root.ending) calls.settle(call, root.ending);
    }
    await calls.recorded();
  }

  #continue(call: RunCall, unsettled: ToolSnapshot | undefined): void {
    const { calls, root } = this.#run;
    const { resumption, added, parsed } = this.#admitted;
    const restating = resumption.open.length > 0;
    const lacked = !this.#inInput.calls.has(call.id);
    // A stream that was cut leaves the client with part of the arguments, which nobody may approve.
    const differs = !sameArguments(this.#inInput.calls.get(call.id), call.arguments);
    const { value } = call.state;

    // Catching up has given the client the call, and one older than 1.0 would add to its arguments.
    const replacesArguments = parsed.input.protocolVersion !== undefined;

    if (call.result) {
      if (restating && lacked) return;
      calls.toAnnounce(call);
      const retryable = value === "unknown" && call.executor === "server" && !restating;
      if (retryable && this.#refusal(call) === undefined) this.retryable.add(call);
      else calls.announce(call);
    } else if (restating) {
      if (differs && root.working) call.restream(replacesArguments);
    } else if (value === "delegated") {
      const movedOn = added.some(({ role }) => role === "user");
      const awaited = resumption.entries.size > 0 && !this.#inHistory.results.has(call.id);
      if (!awaited || movedOn || !root.working) return;
      call.restream(differs && replacesArguments);
      this.reopened.add(call);
    } else if (value === "relayed") {
      if (resumption.entries.size === 0) call.send({ type: "deny" });
    } else {
      const refusal = unsettled ? this.#refusal(call) : resultTexts.denied;
      if (refusal === undefined) call.send({ type: "approve" });
      else call.send({ type: "deny" }, { content: refusal });
    }
  }

  /** What the model is told, unless this very resume clears the call with these very arguments. */
  #refusal(call: RunCall): string | undefined {
    const interrupts = this.#interruptsOf.get(call.id) ?? [];
    if (interrupts.length === 0) return resultTexts.denied;
    const now = this.#admitted.record.createdAt;
    const redeem = { type: "redeem", now, argumentsDigest: sha256(call.arguments) } as const;
    for (const stored of interrupts) {
      const entry = this.#entryFor(stored);
      const state = actorOf(interruptMachine, { snapshot: stored.snapshot }).getSnapshot();
      if (entry?.status === "resolved" && state.can(redeem)) continue;
      if (state.value === "denied") return declined(entry?.payload);
      return (
        { cancelled: resultTexts.declined, expired: resultTexts.expired }[state.value as string] ??
        resultTexts.denied
      );
    }
    return undefined;
  }

  #entryFor({ interrupt }: StoredInterrupt) {
    return this.#admitted.resumption.entries.get(interrupt.id);
  }
}

function declined(payload: unknown): string {
  const { reason } = (payload || {}) as { reason?: string | null };
  if (!reason) return resultTexts.declined;
  return `${resultTexts.declined} Their reason: ${JSON.stringify(reason.slice(0, 2000))}`;
}

interface Index {
  /** From a call's id to its arguments. */
  calls: Map<string, string>;
  /** From a call's id to its tool message's. */
  results: Map<string, string>;
}

function indexOf(messages: readonly Message[]): Index {
  const index: Index = { calls: new Map(), results: new Map() };
  for (const message of messages) {
    if (message.role === "tool") index.results.set(message.toolCallId, message.id);
    for (const call of callsOf(message)) index.calls.set(call.id, call.function.arguments);
  }
  return index;
}
