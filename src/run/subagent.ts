import { EventType, type SubagentStartedEvent, type ToolCallResultEvent } from "@ag-ui/core";
import { MachineActor } from "../../machines/actor.js";
import { runMachine, type Ending } from "../../machines/run.js";
import { failureMessages, type FailureCode } from "../../schema/errors.js";
import { AgentTrace } from "../telemetry/telemetry.js";
import { AgentScope } from "./agent-scope.js";
import type { Extras } from "./owner.js";
import type { ToolCall } from "./tool-call.js";

type Started = Omit<SubagentStartedEvent, "type">;

/** A child of a run or of another subagent, announced when it starts and when it ends. */
export class Subagent extends AgentScope {
  readonly subagentRunId: string;
  /** Resolves when it has ended: with the code of its failure, if it did not finish. */
  readonly ended: Promise<FailureCode | undefined>;
  /** What an emitted ending adds to ours. */
  extras: (Extras & { result?: unknown; outcome?: object }) | undefined;
  protected readonly parent: AgentScope;
  readonly #started: Started;
  #resolveEnded!: (code: FailureCode | undefined) => void;

  constructor(parent: AgentScope, started: Started) {
    const { subagentRunId, name } = started;
    const actor = new MachineActor(
      runMachine,
      { input: { runId: subagentRunId } },
      { id: `subagent ${subagentRunId}`, parent: parent.actor },
    );
    super(parent.parts, actor, new AgentTrace(parent.parts.start.record, name, parent.trace));
    this.subagentRunId = subagentRunId;
    this.parent = parent;
    this.#started = started;
    this.ended = new Promise((resolve) => (this.#resolveEnded = resolve));
  }

  start(): this {
    this.startActor();
    this.send({ type: "start" });
    this.parent.children.add(this);
    this.publish({
      type: EventType.SUBAGENT_STARTED,
      ...this.#started,
      parentSubagentRunId: this.parent.subagentRunId,
    });
    return this;
  }

  /** Its outcome is stored with its run's, in the journal. */
  protected store(): void {
    this.send({ type: "stored" });
  }

  protected announce(): void {
    const { subagentRunId } = this;
    const ending = this.ending!;
    this.parent.children.delete(this);
    if (ending.type === "success" || ending.type === "interrupt") {
      const outcome = { type: ending.type === "success" ? "success" : "suspended" } as const;
      this.publish(
        Object.assign(
          { type: EventType.SUBAGENT_FINISHED, subagentRunId, outcome } as const,
          this.extras,
        ),
      );
      return this.#resolveEnded(undefined);
    }
    const code = ending.type === "failed" ? (ending.code as FailureCode) : "run_cancelled";
    this.publish({
      type: EventType.SUBAGENT_ERROR,
      subagentRunId,
      message: failureMessages[code],
      code,
    });
    this.#resolveEnded(code);
  }

  protected release(): void {
    this.#resolveEnded("run_cancelled");
  }
}

/** A subagent that another agent's events describe. It only labels them, so its calls outlast it. */
export class EmittedSubagent extends Subagent {
  override endWith(ending: Ending): void {
    if (ending.type === "cancelled" || ending.type === "failed") super.endWith(ending);
    else this.send({ type: "finish", awaiting: ending.type === "interrupt" });
  }

  override keep(call: ToolCall): void {
    this.parent.keep(call);
  }

  override publishResult(event: ToolCallResultEvent, runsHere: boolean): void {
    if (this.actor.snapshot.hasTag("publishing")) super.publishResult(event, runsHere);
    else this.parent.publishResult(event, runsHere);
  }
}
