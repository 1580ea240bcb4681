import { aggregateTokenUsage } from "@ag-ui/core";
import type { InspectionEvent } from "xstate";
import { advance, MachineActor } from "../../machines/actor.js";
import { runMachine } from "../../machines/run.js";
import type { RunRecord } from "../../schema/documents.js";
import type { Agent } from "../agent/agent.js";
import { loggable } from "../agent/logger.js";
import type { Settings } from "../agent/settings.js";
import type { Limits } from "../input/limits.js";
import { resultStatusOf } from "../protocol/messages.js";
import { Transcript } from "../protocol/transcript.js";
import { AgentTrace } from "../telemetry/telemetry.js";
import { idPrefix } from "../thread/calls.js";
import { changeOf } from "../thread/changes.js";
import type { RunRequest, RunStart } from "../thread/run-start.js";
import { agentRunOf, type Report } from "./agent-run.js";
import { AgentScope, type RunActor } from "./agent-scope.js";
import { adopt, carryOver } from "./carried-calls.js";
import { Interrupts } from "./interrupts.js";
import type { Lease, Outcome } from "./lease.js";
import { Output } from "./output.js";
import type { RunParts } from "./parts.js";
import { ResultMask, type MaskedMembers } from "./result-mask.js";
import { SharedState } from "./shared-state.js";
import { ThreadCalls } from "./thread-calls.js";
import type { ToolCall } from "./tool-call.js";
import { isLeftToClient } from "./tool-round.js";
import { WithheldReasoning, type Reasons } from "./withheld-reasoning.js";

export interface RunSetup {
  start: RunStart;
  lease: Lease;
  settings: Settings;
  limits: Readonly<Limits>;
  inspect: ((event: InspectionEvent) => void) | undefined;
  onFirstToken?: () => void;
  /** For a lost run: the messages as its journal leaves them. */
  transcript?: Transcript;
}

/** The thread's memory: what its agent is given back, and its clients never were. */
interface Memory {
  masked?: MaskedMembers;
  reasons?: Reasons;
}

/** One run, from the value that it starts from to the values that end it. */
export class LiveRun extends AgentScope {
  readonly subagentRunId = undefined;
  /** The final record, or the error for which this process gave the run up. Never rejects. */
  readonly ended: Promise<RunRecord | Error>;
  readonly #lease: Lease;
  readonly #report: Report = { usage: [] };
  #result: RunRecord | Error | undefined;
  #resolveEnded!: (ended: RunRecord | Error) => void;

  constructor(setup: RunSetup) {
    const { record, request } = setup.start;
    const { threadId, runId } = record;
    // A new run's actor starts at the beginning, and reaches the snapshot that admission stored.
    const origin = request ? { input: { runId } } : { snapshot: record.snapshot };
    const actor = new MachineActor(runMachine, origin, {
      id: `run ${threadId}/${runId}`,
      inspect: setup.inspect,
    });
    super(
      partsOf(setup, actor, () => this),
      actor,
      request && new AgentTrace(record),
    );
    this.#lease = setup.lease;
    this.ended = new Promise((resolve) => (this.#resolveEnded = resolve));
  }

  /** Runs the agent. Never rejects. */
  async drive(agent: Agent, request: RunRequest): Promise<void> {
    const { interrupts } = this.parts;
    this.startActor();
    this.send({ type: "start" });
    try {
      interrupts.carryOver();
      carryOver(this, request);
      if (this.calls.length > 0) await this.#lease.callsSaved();
      // An input that leaves an interrupt open is only asked again.
      const asksAgain = request.resumption.open.length > 0;
      if (!asksAgain && this.isWorking)
        await this.trace!.within(() => agent(agentRunOf(this, request, this.#report)));
      this.send({ type: "finish", awaiting: asksAgain || interrupts.hasRaised });
    } catch (error) {
      this.fail(error);
    }
  }

  /** Takes up a run whose process died, as far as its journal kept it, and fails it. */
  endAsLost(lastState: unknown): void {
    const {
      output: { transcript },
      state,
      interrupts,
      start,
    } = this.parts;
    this.startActor();
    state.value = lastState;
    interrupts.carryOver();
    for (const { call: record } of start.carried) {
      const call = adopt(this, record);
      const shown = transcript.resultOf(call.id);
      // The tool may have ended, and its result been stored, before the process died.
      if (!shown || resultStatusOf(shown) === "unknown") call.announce({ again: true });
    }
    this.send({ type: "fail", code: "worker_lost" });
  }

  cancel(reason: string): void {
    this.send({ type: "cancel", reason });
  }

  /** Gives the run up without an outcome. Its lease then lapses, unless it has ended elsewhere. */
  abandon(error: unknown): void {
    if (this.actor.snapshot.status !== "active") return;
    this.#result = error instanceof Error ? error : loggable(error);
    this.parts.output.close();
    this.#lease.release();
    this.send({ type: "abandon" });
  }

  protected store(): void {
    this.parts.output.close();
    this.#outcome()
      .then((outcome) => this.#lease.end(outcome))
      .then(
        (record) => {
          this.#result = record;
          this.send({ type: "stored" });
        },
        (error: unknown) => this.abandon(error),
      );
  }

  protected announce(): void {
    this.release();
  }

  protected release(): void {
    this.parts.state.release();
    this.#resolveEnded(this.#result!);
  }

  async #outcome(): Promise<Outcome> {
    const {
      start,
      calls,
      interrupts,
      output: { transcript },
      state,
    } = this.parts;
    const { record, thread, request } = start;
    const { type: ending } = this.ending!;
    const { live } = calls;
    const waiting = live.filter((call) => call.state.hasTag("outlivesRun"));
    for (const call of waiting) if (call.runId === record.runId) void calls.save(call);
    // Frontend calls wait with an approval, as the model needs the results of both.
    const delegated =
      ending === "interrupt" ? live.filter((call) => call.state.value === "delegated") : [];
    const unanswered = live.filter((call) => call.isStreamed && !call.result);
    const { result, usage } = this.#report;

    return {
      interrupts: await interrupts.toStore(ending === "interrupt", (id) =>
        this.#lease.isInterruptIdTaken(id),
      ),
      // What the run becomes once this has been stored.
      snapshot: advance(runMachine, this.actor.persisted<RunRecord["snapshot"]>(), {
        type: "stored",
      }),
      calls: [...waiting, ...delegated].map(({ snapshot }) => snapshot),
      // A lost run may have stored a call that its journal does not show.
      usedTools: record.usedTools || live.length > 0 || !request,
      change: changeOf(
        thread,
        { messages: transcript.messages, state: state.value, memory: this.#memory() },
        { turn: record.turn, isAgent: true, isUnprompted: request?.added.length === 0 },
      ),
      outcome: {
        result: ending === "success" ? result : undefined,
        usage: usage.length > 0 ? aggregateTokenUsage(usage) : undefined,
        pendingToolCallIds:
          ending === "success" && live.some(isLeftToClient) ? idsOf(unanswered) : undefined,
        unknownToolCallIds: idsOf(live.filter((call) => call.state.value === "unknown")),
      },
    };
  }

  #memory(): Memory | undefined {
    const {
      state: { masked },
      reasoning,
      output,
      start,
    } = this.parts;
    const reasons = reasoning.toStore((id) => output.transcript.get(id) !== undefined);
    const isEmpty = Object.keys(masked).length + Object.keys(reasons).length === 0;
    return isEmpty && start.thread.memory === undefined ? undefined : { masked, reasons };
  }
}

/** A list for the outcome, which leaves out those that are empty. */
const idsOf = (calls: ToolCall[]) => (calls.length > 0 ? calls.map(({ id }) => id) : undefined);

function partsOf(
  { start, lease, settings, limits, onFirstToken, transcript }: RunSetup,
  actor: RunActor,
  run: () => LiveRun,
): RunParts {
  const { record, thread } = start;
  const { valueBytes } = limits;
  const { masked, reasons } = (thread.memory ?? {}) as Memory;
  const fail = (error: unknown) => run().fail(error);
  const output = new Output({
    start: thread,
    transcript: transcript ?? new Transcript(thread.messages),
    lease,
    isWorking: () => run().isWorking,
    valueBytes,
    onFirstToken,
    onFault: fail,
  });
  const calls = new ThreadCalls({
    start,
    lease,
    settings,
    valueBytes,
    fail,
    abandon: (error) => run().abandon(error),
    withhold: (chars) => output.withhold("result", chars),
  });
  const mask = new ResultMask(start, calls);
  const counts = { a: 0, r: 0, s: 0 };

  function guarded(change: () => void): void {
    try {
      if (run().isWorking) change();
    } catch (error) {
      fail(error);
    }
  }

  return {
    start,
    settings,
    output,
    calls,
    mask,
    interrupts: new Interrupts({ start, settings, valueBytes, parent: actor }),
    state: new SharedState({ initial: thread.state, masked, output, mask, limits, guarded }),
    reasoning: new WithheldReasoning(reasons),
    callsSaved: () => lease.callsSaved(),
    deferUntilCallsSaved: () => lease.deferUntilCallsSaved(),
    nextId: (kind) => `${idPrefix(record)}:${kind}${++counts[kind]}`,
    fail,
    log(level, message, { err, ...fields } = {}) {
      const { threadId, runId } = record;
      settings.logger[level](
        { threadId, runId, ...fields, ...(level === "error" && { err: loggable(err) }) },
        message,
      );
    },
  };
}
