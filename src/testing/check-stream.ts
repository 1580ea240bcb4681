import {
  EventType,
  PROTOCOL_VERSION,
  type AGUIEvent,
  type Message,
  type RunStartedEvent,
} from "@ag-ui/core";
import { EventSchema } from "@ag-ui/core/schemas";
import { isObject, memberName, type Path } from "../input/member.js";
import { shapeReader } from "../input/shape.js";
import { refuseUnknown } from "../options.js";
import { ChunkLanes } from "./chunks.js";
import { RunCheck } from "./run-check.js";
import { Transcript } from "./transcript.js";
import { ensure, Violation } from "./violation.js";

export interface CheckOptions {
  /** The thread that every run has to name. */
  threadId?: string;
  /** The run that has to come last. */
  runId?: string;
  /** What the client held before the stream, beyond what `RUN_STARTED.input` shows. */
  history?: readonly Message[];
  /** The stream repeats only a run's ending, so its pending calls are not in it. */
  replay?: boolean;
  /** The stream was cut short, so its last run need not end. */
  partial?: boolean;
  /** Requires everything to be closed before `RUN_ERROR` too, which the protocol does not. */
  closedOnError?: boolean;
}

/** A run's ids may be given whole, though no stream shows its scope. */
const OPTIONS = ["scope", "threadId", "runId", "history", "replay", "partial", "closedOnError"];

/**
 * Throws unless the events are a legal AG-UI stream of one or more whole runs. It refuses all that
 * the stock client refuses, and what that client lets pass: unknown members, nulls, wrong ids, a
 * missing or second ending, wrong `pendingToolCallIds`, stray or repeated results, failing patches.
 *
 * @example
 * checkStream(events, { threadId: "thread-1", runId: "run-1" });
 */
export function checkStream(events: Iterable<unknown>, options: CheckOptions = {}): void {
  refuseUnknown(options, OPTIONS, "checkStream");
  const stream = new StreamCheck(options);
  const lanes = new ChunkLanes();
  let index = 0;
  let place = "";
  try {
    for (const event of events) {
      place = `event ${index++} (${isObject(event) ? String(event.type) : typeof event})`;
      for (const expanded of lanes.expand(validated(event))) stream.accept(expanded);
    }
    place = "its end";
    stream.end();
  } catch (error) {
    if (!(error instanceof Violation)) throw error;
    throw new Error(`Illegal AG-UI stream at ${place}: ${error.message}.`);
  }
}

let readEvent: ReturnType<typeof shapeReader> | undefined;

/** A copy of the event as it would arrive over the wire. */
function validated(given: unknown): AGUIEvent {
  const event: unknown = JSON.parse(JSON.stringify(given ?? null));
  const path: Path = [];
  const invalid = (problem: string): never => {
    throw new Violation(`${memberName(path) || "it"} ${problem}`);
  };
  readEvent ??= shapeReader(EventSchema);
  readEvent(event, { path, invalid, unknown: invalid, nulled: () => invalid("is null") });
  // What remains are rules about whole lists, such as there being an interrupt.
  const issue = EventSchema.safeParse(event).error?.issues[0];
  if (issue) throw new Violation(`${memberName(issue.path as Path)}: ${issue.message}`);
  return event as AGUIEvent;
}

class StreamCheck {
  readonly #options: CheckOptions;
  readonly #transcript = new Transcript();
  readonly #runIds: string[] = [];
  #threadId: string | undefined;
  #run: RunCheck | undefined;
  #hasEnded = false;

  constructor(options: CheckOptions) {
    this.#options = options;
    this.#threadId = options.threadId;
    this.#transcript.add(options.history ?? []);
  }

  accept(event: AGUIEvent) {
    if (event.type === EventType.RUN_STARTED) return this.#start(event);
    const run = this.#run;
    if (event.type === EventType.RUN_ERROR && (run || !this.#hasEnded)) {
      if (this.#options.closedOnError) run?.ensureClosed();
      return this.#endRun();
    }
    ensure(run, this.#hasEnded ? "the run has already ended" : "no run has started");
    if (event.type !== EventType.RUN_FINISHED) return run.accept(event);
    ensureSame("threadId", event.threadId, this.#threadId);
    ensureSame("runId", event.runId, this.#runIds.at(-1));
    run.ensureClosed();
    run.checkOutcome(event, this.#options.replay ?? false);
    this.#endRun();
  }

  end() {
    const { partial, runId } = this.#options;
    if (partial && !this.#run) return;
    ensure(partial || (this.#hasEnded && !this.#run), "there is no terminal event");
    const last = this.#runIds.at(-1);
    if (last !== undefined) ensureSame("the last runId", last, runId ?? last);
  }

  #start({ threadId, runId, protocolVersion, input }: RunStartedEvent) {
    ensure(!this.#run, `run "${this.#runIds.at(-1)}" has not ended`);
    ensure(threadId && runId, "an id is empty");
    ensure(!this.#runIds.includes(runId), `runId "${runId}" has already served a run`);
    ensureSame("threadId", threadId, (this.#threadId ??= threadId));
    ensureSame("protocolVersion", protocolVersion ?? PROTOCOL_VERSION, PROTOCOL_VERSION);
    if (input) {
      ensureSame("input.threadId", input.threadId, threadId);
      ensureSame("input.runId", input.runId, runId);
      this.#transcript.add(input.messages);
      this.#transcript.state = input.state ?? this.#transcript.state;
    }
    this.#runIds.push(runId);
    this.#run = new RunCheck(this.#transcript);
  }

  #endRun() {
    this.#run = undefined;
    this.#hasEnded = true;
  }
}

const ensureSame = (name: string, actual: string, expected: string | undefined) =>
  ensure(actual === expected, `${name} is "${actual}", not "${expected}"`);
