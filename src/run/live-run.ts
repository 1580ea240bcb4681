import type { Message, TokenUsage } from "@ag-ui/core";
import type { CallRecord, RunRecord } from "../../schema/documents.js";
import type { Agent } from "../agent/agent.js";
import { startedWithInput, terminalEvent } from "../delivery/lifecycle-events.js";
import { RunError } from "../errors.js";
import type { Thread } from "../thread/thread.js";
import type { ParsedInput } from "../input/parse.js";
import type { Instance } from "../runtime/instance.js";
import { loggable } from "../runtime/logger.js";
import type { Resumption } from "../runtime/resume.js";
import type { Settings } from "../runtime/settings.js";
import { outcomeAttributes } from "../runtime/telemetry.js";
import { eraseLeftovers } from "../store/store.js";
import { agentRunOf } from "./agent-run.js";
import { Calls } from "./calls.js";
import { Inheritance } from "./inheritance.js";
import { Interrupts } from "./interrupts.js";
import { Lane } from "./lane.js";
import { exceeds, Publisher } from "./publisher.js";
import { lostRun, RecordWriter } from "./record-writer.js";
import { idPrefix } from "./results.js";
import { SharedState } from "./state.js";

/** What admission established about a run. */
export interface Admitted {
  record: RunRecord;
  parsed: ParsedInput;
  /** The thread with the input's messages and state. */
  thread: Thread;
  /** The input's messages that the thread did not hold. */
  added: Message[];
  /** Whether the input's messages say nothing of what its client holds. */
  sendsOnlyNew: boolean;
  forwardedProps: unknown;
  resumption: Resumption;
  state: unknown;
  context: unknown;
}

/** Leaves room, within the size limit, for the event that carries a value. */
const ENVELOPE_BYTES = 1024;

/** A run that this process owns: it drives the agent, and holds the parts that the agent acts on. */
export class LiveRun {
  readonly instance: Instance;
  readonly settings: Settings;
  readonly admitted: Admitted;
  readonly writer: RecordWriter;
  readonly publisher: Publisher;
  readonly root: Lane;
  readonly calls = new Calls(this);
  readonly interrupts = new Interrupts(this);
  readonly inheritance: Inheritance;
  readonly state: SharedState;
  readonly usage: TokenUsage[] = [];
  result: unknown;
  abandonedFor: Error | undefined;
  /** The final record, or the error for which this process gave the run up. Never rejects. */
  readonly ended: Promise<RunRecord | Error>;
  readonly #counts = { a: 0, r: 0, s: 0 };
  #resolveEnded!: (ended: RunRecord | Error) => void;
  #takingOver: Promise<void> | undefined;

  constructor(instance: Instance, settings: Settings, admitted: Admitted) {
    const { record, thread } = admitted;
    this.instance = instance;
    this.settings = settings;
    this.admitted = admitted;
    this.writer = new RecordWriter(this, record);
    this.ended = new Promise((resolve) => (this.#resolveEnded = resolve));
    this.inheritance = new Inheritance(this, admitted);
    this.state = new SharedState(this, admitted.state);
    this.publisher = new Publisher(instance, record, thread, {
      onBadEvent: (error) => this.fail(error),
      onStoreFailure: (error) => this.abandon(error),
    });
    this.root = new Lane(this, {
      store: () => this.#storeOutcome(),
      announce: () => this.#finish(this.record),
      release: () => this.#finish(this.abandonedFor!),
    });
  }

  get record(): RunRecord {
    return this.writer.record;
  }

  get feed() {
    return this.publisher.feed;
  }

  async drive(agent: Agent): Promise<void> {
    const { record, added, resumption } = this.admitted;
    const { threadId, runId } = record;
    this.instance.live.set(record.key, this);
    this.instance.meters.live.add(1);
    const storedInput = JSON.stringify({ threadId, runId, messages: added });
    this.publisher.publishJson(startedWithInput(record, storedInput));
    try {
      await (this.#takingOver = this.inheritance.takeOver());
    } catch (error) {
      return this.abandon(error);
    }
    try {
      const restating = resumption.open.length > 0;
      const { root } = this;
      if (!restating && root.working) await root.trace.within(() => agent(agentRunOf(root)));
      this.root.send({ type: "finish", awaiting: restating || this.interrupts.raised.length > 0 });
    } catch (error) {
      this.fail(error);
    }
  }

  cancel(reason: string): void {
    this.root.send({ type: "cancel", reason });
  }

  /** What an agent throws once its lane is ending is only its reaction to that, and is dropped. */
  fail(error: unknown, lane = this.root): void {
    if (!lane.working) return;
    const code = error instanceof RunError ? error.code : "internal_error";
    this.logError(lane === this.root ? "A run failed" : "A subagent failed", error, { code });
    lane.send({ type: "fail", code });
  }

  /** Gives the run up without an outcome. Its lease then lapses, unless it has ended elsewhere. */
  abandon(error: unknown): void {
    if (this.feed.state === "live") {
      this.abandonedFor = error instanceof Error ? error : loggable(error);
      this.publisher.mute();
      this.root.send({ type: "abandon" });
      this.afterWrite();
    }
    this.logError("This process could not store more of a run", error);
  }

  /** Only this process knows what the tool did, so that is stored for as long as the process lives. */
  keepTrying(call: CallRecord): void {
    this.instance.tirelessStore.putCalls([call]).then(
      () => this.afterWrite(),
      (error: unknown) =>
        this.logError("A tool's result was never stored", error, { toolCallId: call.toolCallId }),
    );
  }

  afterWrite(): void {
    if (this.feed.state === "live") return;
    Promise.allSettled([this.publisher.seal()])
      .then(() => eraseLeftovers(this.instance.store, this.record))
      .catch((error: unknown) => this.logError("Could not check for an erased thread", error));
  }

  logError(message: string, error: unknown, fields?: object): void {
    const { threadId, runId } = this.record;
    this.settings.logger.error({ threadId, runId, ...fields, err: loggable(error) }, message);
  }

  /** A value's JSON text. Throws if it has none, or if no event could carry it. */
  measure(value: unknown): string {
    const json = JSON.stringify(value);
    const fits = !exceeds(json, this.instance.limits.valueBytes - ENVELOPE_BYTES);
    if (!fits) throw new RunError("value_too_large");
    return json;
  }

  /** An id for an assistant message, a reasoning message or a subagent. */
  nextId(kind: "a" | "r" | "s"): string {
    return `${idPrefix(this.record)}:${kind}${++this.#counts[kind]}`;
  }

  #storeOutcome(): void {
    this.writer.storeOutcome(this.#takingOver).then(
      () => this.root.send({ type: "stored" }),
      (error: unknown) => this.abandon(error),
    );
  }

  #finish(ended: RunRecord | Error): void {
    const { live, meters } = this.instance;
    live.delete(this.record.key);
    meters.live.add(-1);
    this.state.release();
    if (ended instanceof Error) this.feed.abandon();
    else {
      meters.outcomes.add(1, outcomeAttributes(ended.status, this.root.ending));
      this.feed.end(JSON.stringify(terminalEvent(ended)));
    }
    this.#resolveEnded(ended);
  }

  /** The store says that the run is no longer live. */
  fenced(): void {
    // While the outcome is being stored, that is this process's own doing, or the save will tell.
    if (!this.root.working) return;
    this.abandon(lostRun());
  }
}
