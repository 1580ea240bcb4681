import { EventType } from "@ag-ui/core";
import type { ToolContext, ToolEffect, ToolEvent, toolMachine } from "../../machines/tool.js";
import type { CallRecord, ToolSnapshot } from "../../schema/documents.js";
import { Running } from "./chart.js";
import { charts } from "./charts.js";
import { resultTexts, type Result } from "./results.js";
import type { Speaker } from "./speaker.js";
import type { Extras } from "./text.js";

/** What a call needs from its run. */
export interface CallHost {
  /** Resolves once the store holds the claim; never, if the run is lost first. */
  claim(): Promise<void>;
  record(call: Call): void;
  /** Fails the run if arguments have grown past the limit. */
  checkSize(bytes: number): void;
}

type Origin = Pick<CallRecord, "runId" | "parentMessageId"> &
  ({ input: ToolContext } | Pick<CallRecord, "snapshot" | "arguments" | "memo" | "result">);

/** A tool call: its machine, and the arguments and result that snapshots leave out. */
export class Call<Owner extends Speaker = Speaker> {
  readonly id: string;
  readonly name: string;
  readonly executor: ToolContext["executor"];
  readonly speaker: Owner;
  readonly runId: string;
  readonly parentMessageId: string | undefined;
  /** Taken over from an earlier run. */
  readonly inherited: boolean;
  arguments = "";
  memo: unknown;
  result: Result | undefined;
  /** Whether its tool has been started, by this run or an earlier one. */
  ran = false;
  /** Runs the tool, once the machine says so. */
  work: (() => void) | undefined;
  readonly #machine: Running<typeof toolMachine>;
  readonly #host: CallHost;
  readonly #effects: ToolEffect[] = [];
  #bytes = 0;

  constructor(host: CallHost, speaker: Owner, origin: Origin, extras?: Extras) {
    const context = "input" in origin ? origin.input : origin.snapshot.context;
    this.id = context.toolCallId;
    this.name = context.name;
    this.executor = context.executor;
    this.speaker = speaker;
    this.runId = origin.runId;
    this.parentMessageId = origin.parentMessageId;
    this.inherited = "snapshot" in origin;
    this.#host = host;
    if ("snapshot" in origin) {
      this.arguments = origin.arguments ?? "";
      this.memo = origin.memo;
      this.result = origin.result;
      this.ran = origin.snapshot.value === "unknown";
    }
    this.#machine = new Running(charts.tool, {
      input: context,
      snapshot: "snapshot" in origin ? origin.snapshot : undefined,
      inspection: speaker.inspectionOf(`tool ${this.id}`),
      perform: (effect) => this.#effects.push(effect),
    });
    this.#machine.start();
    this.#performEffects(undefined, extras);
  }

  get state() {
    return this.#machine.state;
  }

  get snapshot(): ToolSnapshot {
    return this.#machine.stored();
  }

  write(delta: string, extras?: Extras): void {
    if (delta === "" || this.state.value !== "streaming") return;
    this.arguments += delta;
    this.#bytes += Buffer.byteLength(delta);
    this.speaker.publish({ type: EventType.TOOL_CALL_ARGS, toolCallId: this.id, delta, ...extras });
    this.#host.checkSize(this.#bytes);
  }

  /** `result` is kept only if the event settles the call. */
  send(event: ToolEvent, result?: Result, extras?: Extras): void {
    this.#machine.send(event);
    this.#performEffects(result, extras);
  }

  /** Streams the call again for a client that lacks it, or only reopens it for one that has it. */
  restream(withArguments: boolean): void {
    this.#publishStart();
    if (withArguments && this.arguments !== "") {
      const type = EventType.TOOL_CALL_ARGS;
      this.speaker.publish({ type, toolCallId: this.id, delta: this.arguments });
    }
    this.speaker.publish({ type: EventType.TOOL_CALL_END, toolCallId: this.id });
  }

  #publishStart(extras?: Extras): void {
    const { id: toolCallId, name: toolCallName, parentMessageId } = this;
    const type = EventType.TOOL_CALL_START;
    this.speaker.publish({ type, toolCallId, toolCallName, parentMessageId, ...extras });
  }

  // Effects run after the transition, not within it, as a tool may end its own run at once.
  #performEffects(result: Result | undefined, extras: Extras | undefined): void {
    for (const effect of this.#effects.splice(0)) {
      switch (effect.type) {
        case "start":
          this.#publishStart(extras);
          break;
        case "end":
          this.speaker.publish({ type: EventType.TOOL_CALL_END, toolCallId: this.id, ...extras });
          break;
        case "claim":
          void this.#host.claim().then(() => this.send({ type: "claimed" }));
          break;
        case "run":
          this.ran = true;
          this.work?.();
          break;
        case "record":
          this.result = result ?? this.#fixedResult();
          this.#host.record(this);
          break;
      }
    }
  }

  #fixedResult(): Result | undefined {
    const { value } = this.state;
    const fixed = value === "denied" || value === "errored" || value === "unknown";
    return fixed ? { content: resultTexts[value] } : undefined;
  }
}
