import { randomUUID } from "node:crypto";
import type { Message } from "@ag-ui/core";
import type { Ending } from "../../machines/run.js";
import type { ToolContext } from "../../machines/tool.js";
import { callStage, type CallRecord, type ToolSnapshot } from "../../schema/documents.js";
import { REDACTED, redactAll } from "../agent/redaction.js";
import type { Tool } from "../agent/tool.js";
import { RunError } from "../errors.js";
import { pairResults, type KnownCall } from "../thread/model-view.js";
import { callsOf } from "../protocol/messages.js";
import { merged } from "../merged.js";
import { Call, type CallHost } from "./call.js";
import { isUsableId } from "./checks.js";
import type { Lane } from "./lane.js";
import type { LiveRun } from "./live-run.js";
import {
  callRecord,
  redacted,
  relayMemo,
  resultEvent,
  resultMessageId,
  type Result,
} from "./results.js";
import type { Extras } from "./text.js";

export type RunCall = Call<Lane>;

/** Ids and names come back in clients' input, whose limits they must fit. */
const MAX_ID_LENGTH = 128;
const MAX_NAME_LENGTH = 255;

/** A run's tool calls, and what the store knows of the thread's earlier ones. */
export class Calls implements CallHost {
  readonly #run: LiveRun;
  readonly #active = new Map<string, RunCall>();
  /** Holds `undefined` for an id that was looked up in vain. */
  readonly #past = new Map<string, CallRecord | undefined>();
  readonly #takenIds = new Set<string>();
  readonly #unannounced = new Set<RunCall>();
  readonly #recording = new Set<Promise<void>>();
  readonly #attempted = new Set<RunCall>();
  #warnedOfRedaction = false;

  constructor(run: LiveRun) {
    this.#run = run;
  }

  get all(): RunCall[] {
    return [...this.#active.values()];
  }

  past(toolCallId: string): CallRecord | undefined {
    return this.#past.get(toolCallId);
  }

  /** Loads the calls that the history shows and the given others, and learns which ids are taken. */
  async loadThread(history: readonly Message[], others: string[]): Promise<void> {
    const { instance, record } = this.#run;
    const [stored] = await Promise.all([
      record.usedTools ? instance.patientStore.listCallIds(record) : [],
      this.#load([...idsIn(history), ...others]),
    ]);
    for (const id of stored) this.#takenIds.add(id);
  }

  async #load(ids: string[]): Promise<void> {
    const { instance, record } = this.#run;
    const missing = ids.filter((id) => !this.#past.has(id) && !this.#active.has(id));
    if (missing.length === 0) return;
    const found = record.usedTools ? await instance.patientStore.findCalls(record, missing) : [];
    for (const id of missing) {
      this.#past.set(id, undefined);
      this.#takenIds.add(id);
    }
    for (const call of found) this.#past.set(call.toolCallId, call);
  }

  readonly known = (toolCallId: string): KnownCall | undefined => {
    const call = this.#active.get(toolCallId);
    if (!call) return this.#past.get(toolCallId);
    const { snapshot, result, state, memo } = call;
    const lost = call.inherited && call.arguments === "";
    const waiting = !state.hasTag("settled");
    return { snapshot, result, memo, waiting, arguments: lost ? undefined : call.arguments };
  };

  async withResults(messages: readonly Message[], resumed: RunCall[]): Promise<Message[]> {
    const shown = new Set(idsIn(messages));
    await this.#load([...shown]);
    // A host's own history may end before the call that was approved. The model has to see it, or
    // it would ask for the same again.
    const toolCalls = resumed
      .filter(({ id }) => !shown.has(id))
      .map(({ id, name }) => ({
        id,
        type: "function" as const,
        function: { name, arguments: "{}" },
      }));
    if (toolCalls.length === 0) return pairResults(messages, this.known, true);
    const made = { id: toolCalls[0]!.id, role: "assistant" as const, toolCalls };
    const place = messages.findLastIndex(({ role }) => role === "user") + 1;
    return pairResults(messages.toSpliced(place, 0, made), this.known, true);
  }

  open(
    lane: Lane,
    wanted: { id?: string; name: string; executor: ToolContext["executor"] },
    parentMessageId: string | undefined,
    extras?: Extras,
  ): RunCall {
    const { id = "", name, executor } = wanted;
    const usable = isUsableId(id, MAX_ID_LENGTH);
    const toolCallId =
      usable && !this.#takenIds.has(id) ? id : `call_${randomUUID().replaceAll("-", "")}`;
    const shownName = name.slice(0, MAX_NAME_LENGTH).toWellFormed() || "unnamed";
    const input = { toolCallId, name: shownName, executor };
    const { runId } = this.#run.record;
    return this.#add(new Call(this, lane, { input, runId, parentMessageId }, extras));
  }

  /** Continues a call of an earlier run. */
  adopt(stored: CallRecord, snapshot: ToolSnapshot = stored.snapshot): RunCall {
    return this.#add(new Call(this, this.#run.root, { ...stored, snapshot }));
  }

  #add(call: RunCall): RunCall {
    this.#active.set(call.id, call);
    this.#takenIds.add(call.id);
    return call;
  }

  isTaken(toolCallId: string): boolean {
    return this.#takenIds.has(toolCallId);
  }

  /** Whether a tool round should take the call up. True at most once. */
  takeIfDue(call: RunCall): boolean {
    const due = call.state.can({ type: "execute" }) || this.#run.inheritance.retryable.has(call);
    if (!due || this.#attempted.has(call)) return false;
    this.#attempted.add(call);
    return true;
  }

  /** The calls that this run streamed for the client to answer, in order. */
  leftToClient(): RunCall[] {
    const { reopened } = this.#run.inheritance;
    return this.all.filter(
      (call) => call.state.value === "delegated" && (!call.inherited || reopened.has(call)),
    );
  }

  /** Tells a call how its run is ending. */
  settle(call: RunCall, { type: ending }: Ending): void {
    const own = !call.inherited;
    if (own && (ending === "success" || relayMemo(call)?.frontend)) call.send({ type: "delegate" });
    if (ending === "success" || ending === "interrupt") this.#run.inheritance.settleByAnswer(call);
    if (own && ending !== "interrupt") call.send({ type: "withdraw" });
    call.send({ type: ending === "interrupt" ? "pause" : ending === "failed" ? "fail" : "stop" });
  }

  /** A tool's own output with its published form. The output is kept even if the policy throws. */
  redact(call: RunCall, content: Result["content"], tool?: Tool): Result {
    const { settings, record } = this.#run;
    const policy = tool?.redact ?? settings.redact;
    if (policy === redactAll && !this.#warnedOfRedaction) {
      this.#warnedOfRedaction = true;
      const { threadId, runId } = record;
      const advice = "Tool results are redacted on the wire. Set `redact` to publish them.";
      settings.logger.warn({ threadId, runId }, advice);
    }
    try {
      return redacted(content, call.name, policy);
    } catch (error) {
      // Deferred, so that the call is settled with its result before the run closes it.
      queueMicrotask(() => this.#run.fail(error));
      return { content, published: REDACTED };
    }
  }

  checkSize(bytes: number): void {
    if (bytes > this.#run.instance.limits.valueBytes)
      this.#run.fail(new RunError("value_too_large"));
  }

  claim(): Promise<void> {
    return this.#run.writer.claim();
  }

  /** Stores a call as it stands. A result is published once it is durable. */
  record(recorded: Call): void {
    const call = recorded as RunCall;
    const run = this.#run;
    // Without its run, this process may only add what it alone knows: what a tool did.
    if (run.abandonedFor && !call.ran) return;
    const stored = callRecord(run.record, {
      runId: call.runId,
      updatedAt: run.settings.clock.now(),
      snapshot: call.snapshot,
      arguments: call.arguments,
      parentMessageId: call.parentMessageId,
      memo: call.memo,
      result: call.result,
    });
    // Arguments that were refused must not outrank another run's execution under the same id.
    if (call.result && !call.ran && call.executor === "server") stored.stage = callStage.notRun;
    if (call.result) this.toAnnounce(call);
    const recording = run.instance.patientStore.putCalls([stored]).then(
      () => {
        this.#recording.delete(recording);
        this.announce(call);
        run.afterWrite();
      },
      (error: unknown) => {
        this.#recording.delete(recording);
        run.abandon(error);
        if (call.ran) run.keepTrying(stored);
      },
    );
    this.#recording.add(recording);
  }

  get isRecording(): boolean {
    return this.#recording.size > 0;
  }

  /** Resolves once no result is on its way to the store. */
  async recorded(): Promise<void> {
    while (this.isRecording) await Promise.all(this.#recording);
  }

  toAnnounce(call: RunCall): void {
    // Once its lane has closed, the client has had its one result. A later one is only stored.
    const owner = call.speaker.owns(call) ? call.speaker : this.#run.root;
    if (!owner.ended) this.#unannounced.add(call);
  }

  /** Publishes a call's result, once. */
  announce(call: RunCall, extras?: Extras & { messageId?: string }): void {
    if (!this.#unannounced.delete(call) || !call.result) return;
    const { id, snapshot, result } = call;
    if (call.inherited && !this.#run.inheritance.shows(id)) return;
    const lane = call.speaker.ended ? this.#run.root : call.speaker;
    if (lane.working && call.executor === "server") lane.enterToolStep();
    const held = this.#run.inheritance.heldResultId(id);
    const messageId =
      held ?? extras?.messageId ?? resultMessageId(this.#run.record, call.runId, id);
    const event = resultEvent(messageId, { snapshot, result });
    const metadata = { ...extras?.metadata, ...event.metadata };
    lane.publish(merged(event, { timestamp: extras?.timestamp, metadata }));
  }

  announceAll(lane: Lane): void {
    for (const call of this.#unannounced) if (lane.owns(call)) this.announce(call);
  }
}

const idsIn = (messages: readonly Message[]) =>
  messages.flatMap((message) => callsOf(message).map(({ id }) => id));
