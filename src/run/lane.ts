import { EventType, type AGUIEvent } from "@ag-ui/core";
import type { Ending, RunEffect, RunEvent, runMachine } from "../../machines/run.js";
import type { TextContext } from "../../machines/text.js";
import { RunError } from "../errors.js";
import { AgentTrace, outcomeAttributes } from "../runtime/telemetry.js";
import { Running, type Inspection } from "./chart.js";
import { charts } from "./charts.js";
import type { RunCall } from "./calls.js";
import type { LiveRun } from "./live-run.js";
import type { Speaker } from "./speaker.js";
import { Steps } from "./steps.js";
import { Text, type Extras } from "./text.js";

/** What differs between a run and a subagent: how the outcome is stored and announced. */
export interface LaneHost {
  store(): void;
  announce(): void;
  release(): void;
}

export interface Parentage {
  parent: Lane;
  subagentRunId: string;
  name: string;
  /** A relayed subagent only labels events: its calls are the run's to settle. */
  relayed: boolean;
}

/** The run, or one subagent in it: a run machine, and all that it has open. */
export class Lane implements Speaker {
  readonly run: LiveRun;
  readonly machine: Running<typeof runMachine>;
  readonly trace: AgentTrace;
  readonly parentage: Parentage | undefined;
  /** These two mirror the machine, for checks that are made on every delta. */
  working = true;
  ended = false;
  /** What a relayed agent has open, by its own ids and names. */
  readonly named = new Map<string, { close(extras?: Extras): void }>();
  readonly openSteps = new Set<string>();
  /** The latest message that `text` wrote, and the latest that `reasoning` did. */
  readonly latest: Partial<Record<TextContext["kind"], string>> = {};
  readonly #host: LaneHost;
  readonly #children = new Set<Lane>();
  #abort: AbortController | undefined;
  #aborted = false;
  #timer: unknown;
  #stopped: Promise<void> | undefined;
  #steps: Steps | undefined;
  #message: Text | undefined;
  #messageKind: TextContext["kind"] | undefined;
  /** The message that holds the current response's calls. */
  #responseId: string | undefined;
  #streaming: RunCall[] = [];

  constructor(run: LiveRun, host: LaneHost, parentage?: Parentage) {
    this.run = run;
    this.parentage = parentage;
    this.#host = host;
    const { record, instance } = run;
    const runId = parentage?.subagentRunId ?? record.runId;
    this.trace = new AgentTrace(record, parentage?.name, parentage?.parent.trace);
    const { inspect } = instance;
    this.machine = new Running(charts.run, {
      input: { runId },
      inspection: parentage
        ? parentage.parent.inspectionOf(`subagent ${runId}`)
        : inspect && { id: `run ${record.threadId}/${runId}`, inspect },
      perform: (effect) => this.#perform(effect),
    });
    this.machine.send({ type: "start" });
    if (parentage) parentage.parent.#children.add(this);
  }

  get signal(): AbortSignal {
    this.#abort ??= new AbortController();
    if (this.#aborted) this.#abort.abort();
    return this.#abort.signal;
  }

  /** Resolves when work that is still under way has been told to stop. */
  get stopped(): Promise<void> {
    return (this.#stopped ??= new Promise((resolve) => {
      if (this.signal.aborted) resolve();
      else this.signal.addEventListener("abort", () => resolve());
    }));
  }

  get ending(): Ending | undefined {
    return this.machine.state.context.ending;
  }

  send(event: RunEvent): void {
    this.machine.send(event);
  }

  inspectionOf(id: string): Inspection | undefined {
    const parent = this.machine.mirror;
    return parent && { id, parent };
  }

  publish(event: AGUIEvent): void {
    if (this.parentage) Object.assign(event, { subagentRunId: this.parentage.subagentRunId });
    this.run.publisher.publish(event);
  }

  /** A subagent's place in its parent's code cannot be stored, so a pause there fails the run. */
  canPause(): boolean {
    if (this.working && this.parentage) this.run.fail(new RunError("unsupported_run_state"));
    return this.working;
  }

  owns(call: RunCall): boolean {
    return !this.parentage || (call.speaker === this && !this.parentage.relayed);
  }

  write(kind: TextContext["kind"], delta: string): void {
    if (!this.working || delta === "") return;
    if (this.#messageKind !== kind) {
      this.#enterCompletionStep();
      const messageId = this.run.nextId(kind === "text" ? "a" : "r");
      this.#message = new Text(this, { messageId, kind });
      this.#messageKind = kind;
      this.latest[kind] = messageId;
      if (kind === "text") this.#responseId = messageId;
    }
    this.#message!.write(delta);
  }

  encryptReasoning(encryptedValue: string): void {
    const entityId = this.latest.reasoning;
    if (!this.working || entityId === undefined) return;
    const type = EventType.REASONING_ENCRYPTED_VALUE;
    this.publish({ type, subtype: "message", entityId, encryptedValue });
  }

  openCall(wanted: { name: string; id?: string; frontend?: boolean }): RunCall {
    this.#enterCompletionStep();
    // Calls that share a parent stay one model response in the client's history.
    this.#responseId ??= this.run.nextId("a");
    const executor = wanted.frontend ? "client" : "server";
    const call = this.run.calls.open(
      this,
      { id: wanted.id, name: wanted.name, executor },
      this.#responseId,
    );
    this.#streaming.push(call);
    return call;
  }

  endResponse(): void {
    this.#endMessage();
    this.#responseId = undefined;
    for (const call of this.#streaming.splice(0)) call.send({ type: "endArguments" });
    this.#steps?.send("close");
  }

  enterToolStep(): void {
    (this.#steps ??= new Steps(this)).send("tool");
  }

  #enterCompletionStep(): void {
    this.#endMessage();
    (this.#steps ??= new Steps(this)).send("completion");
  }

  #endMessage(): void {
    this.#message?.close();
    this.#message = this.#messageKind = undefined;
  }

  #perform(effect: RunEffect): void {
    const { clock, runTimeoutMs } = this.run.settings;
    switch (effect.type) {
      case "startTimer":
        this.#timer = clock.setTimeout(() => this.send({ type: "timeout" }), runTimeoutMs);
        return;
      case "stopTimer":
        return clock.clearTimeout(this.#timer);
      case "close":
        return this.#close(effect.ending);
      case "store":
        return this.#host.store();
      case "announce":
        if (this.parentage) this.parentage.parent.#children.delete(this);
        this.#endTrace();
        this.#host.announce();
        // Only now, since an abort listener may end the parent, which has to find this closed.
        if (this.#aborted) this.#abortWork();
        return;
      case "release":
        this.working = false;
        this.ended = true;
        for (const child of this.#children) child.send({ type: "abandon" });
        this.#abortWork();
        this.#endTrace();
        return this.#host.release();
    }
  }

  #close(ending: Ending): void {
    this.working = false;
    const completed = ending.type === "success" || ending.type === "interrupt";
    for (const child of this.#children) {
      const awaiting = ending.type === "interrupt";
      const leftOpen = completed && child.parentage!.relayed;
      child.send(leftOpen ? { type: "finish", awaiting } : { type: "cancel", reason: "parent" });
    }
    for (const item of [...this.named.values()].reverse()) item.close();
    this.named.clear();
    this.endResponse();

    const calls = this.run.calls.all.filter((call) => this.owns(call));
    const inFlight = calls.some((call) => call.state.matches("executing"));
    for (const call of calls) this.run.calls.settle(call, ending);
    this.run.calls.announceAll(this);
    this.ended = true;
    this.#aborted = !completed || inFlight;
    if (this.#aborted && !this.parentage) this.#abortWork();
    this.machine.send({ type: "closed" });
  }

  #endTrace(): void {
    this.trace.end(outcomeAttributes(this.machine.state.value as string, this.ending));
  }

  #abortWork(): void {
    this.#aborted = true;
    this.#abort?.abort();
  }
}
