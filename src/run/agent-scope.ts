import type { AGUIEvent, ToolCallResultEvent } from "@ag-ui/core";
import type { MachineActor } from "../../machines/actor.js";
import type { Ending, RunEffect, RunEvent, runMachine } from "../../machines/run.js";
import { RunError } from "../errors.js";
import { outcomeAttributes, type AgentTrace } from "../telemetry/telemetry.js";
import { tellOfEnding } from "./call-ending.js";
import type { RunParts } from "./parts.js";
import { ResponseWriter } from "./response-writer.js";
import { Steps } from "./steps.js";
import type { CallOwner, ToolCall } from "./tool-call.js";

export type RunActor = MachineActor<typeof runMachine>;

/** The run, or one subagent in it: an actor of the run machine, and all that it has open. */
export abstract class AgentScope implements CallOwner {
  readonly parts: RunParts;
  readonly actor: RunActor;
  readonly trace: AgentTrace | undefined;
  readonly steps: Steps;
  readonly response: ResponseWriter;
  /** The calls that this scope's ending settles. */
  readonly calls: ToolCall[] = [];
  readonly children = new Set<AgentScope>();
  /** The functions that close what the agent opened with events of its own. */
  readonly emitted = new Set<() => void>();
  readonly #abort = new AbortController();
  #timer: unknown;

  /** Absent for the run itself. */
  abstract readonly subagentRunId: string | undefined;

  constructor(parts: RunParts, actor: RunActor, trace: AgentTrace | undefined) {
    this.parts = parts;
    this.actor = actor;
    this.trace = trace;
    this.steps = new Steps(this, trace);
    this.response = new ResponseWriter(this, parts);
  }

  /** The machine's last three effects differ between a run and a subagent. */
  protected abstract store(): void;
  protected abstract announce(): void;
  protected abstract release(): void;

  /** Is told how its parent is ending. */
  endWith(_ending: Ending): void {
    this.send({ type: "cancel", reason: "parent" });
  }

  get isWorking(): boolean {
    return this.actor.snapshot.hasTag("working");
  }

  get ending(): Ending | undefined {
    return this.actor.snapshot.context.ending;
  }

  /** Aborted when work that is still under way has to stop. */
  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  send(event: RunEvent): void {
    this.actor.send(event);
  }

  /** What an agent throws once its scope is ending is only its reaction to that, and is dropped. */
  fail(error: unknown): void {
    if (!this.isWorking) return;
    const code = error instanceof RunError ? error.code : "internal_error";
    this.parts.log(
      "error",
      this.subagentRunId === undefined ? "A run failed" : "A subagent failed",
      { code, err: error },
    );
    this.send({ type: "fail", code });
  }

  /** A subagent's place in its parent's code cannot be stored, so a pause there fails the run. */
  canPause(): boolean {
    if (this.isWorking && this.subagentRunId !== undefined)
      this.parts.fail(new RunError("unsupported_run_state"));
    return this.isWorking;
  }

  /** Makes a call one of those that this scope's ending settles. */
  keep(call: ToolCall): void {
    this.calls.push(call);
  }

  publish(event: AGUIEvent, runsElsewhere?: boolean): void {
    const { subagentRunId } = this;
    this.parts.output.publish(
      subagentRunId === undefined ? event : Object.assign(event, { subagentRunId }),
      runsElsewhere,
    );
  }

  /** Once the scope has closed, clients have had their one result. A later one is only stored. */
  publishResult(event: ToolCallResultEvent, runsHere: boolean): void {
    if (!this.actor.snapshot.hasTag("publishing")) return;
    if (runsHere && this.isWorking) this.steps.send("tool");
    this.publish(event);
  }

  protected startActor(): void {
    this.actor.start((effect) => this.#perform(effect));
  }

  #perform(effect: RunEffect): void {
    const { clock, runTimeoutMs } = this.parts.settings;
    switch (effect.type) {
      case "startTimer":
        this.#timer = clock.setTimeout(() => this.send({ type: "timeout" }), runTimeoutMs);
        return;
      case "stopTimer":
        if (this.#timer !== undefined) clock.clearTimeout(this.#timer);
        return;
      case "close":
        return this.#close(effect.ending);
      case "store":
        return this.store();
      case "announce":
        this.#endTrace();
        return this.announce();
      case "release":
        for (const child of this.children) child.send({ type: "abandon" });
        this.#abort.abort();
        this.#endTrace();
        return this.release();
    }
  }

  #close(ending: Ending): void {
    for (const child of this.children) child.endWith(ending);
    for (const close of [...this.emitted].reverse()) close();
    this.steps.closeNamed();
    this.response.end();

    const hasToolInFlight = this.calls.some(({ state }) => state.matches("executing"));
    for (const call of this.calls) tellOfEnding(call, ending, this.parts);
    // Clients are never told of a result that a crash could still take back.
    this.parts.deferUntilCallsSaved();
    for (const call of this.calls) call.announce();
    this.send({ type: "closed" });
    // Last, since a subagent's abort listener may end the parent, which has to find it closed.
    if (hasToolInFlight || ending.type === "cancelled" || ending.type === "failed")
      this.#abort.abort();
  }

  #endTrace(): void {
    this.trace?.end(outcomeAttributes(this.actor.snapshot.value as string, this.ending));
  }
}
