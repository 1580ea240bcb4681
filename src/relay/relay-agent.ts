import { transformChunks } from "@ag-ui/client";
import {
  EventType,
  type AGUIEvent,
  type BaseEvent,
  type RunAgentInput,
  type RunErrorEvent,
  type RunFinishedEvent,
} from "@ag-ui/core";
import {
  catchError,
  from,
  fromEvent,
  lastValueFrom,
  takeUntil,
  takeWhile,
  tap,
  type Observable,
} from "rxjs";
import type { Agent, AgentRun } from "../agent/agent.js";
import { RunError } from "../errors.js";
import { illegal } from "../run/checks.js";
import { eventsOf, isAgent, type AgUiAgent } from "./source.js";

/**
 * An @ag-ui/client agent, which is cloned for each run, or a function that gives each run its own
 * agent or its events.
 */
export type RelaySource<Context = unknown> =
  AgUiAgent | ((run: AgentRun<Context>) => Relayed | PromiseLike<Relayed>);

type Relayed = AgUiAgent | AsyncIterable<BaseEvent>;

export interface RelayOptions {
  /** Passes the client's tools on. Default: false. */
  frontendTools?: boolean;
  /** Publishes `RAW` events and `rawEvent` members, which no redaction covers. Default: false. */
  raw?: boolean;
}

/**
 * Gives any AG-UI agent this library's identity, storage, redaction and interrupts.
 *
 * @example
 * createRuntime({ store, agent: relayAgent(new HttpAgent({ url: "http://127.0.0.1:8000/" })) });
 */
export function relayAgent<Context = unknown>(
  source: RelaySource<Context>,
  options: RelayOptions = {},
): Agent<Context> {
  const { frontendTools = false } = options;
  const agent = async (run: AgentRun<Context>) => {
    const { resume, ...rest } = run.input;
    const tools = frontendTools ? rest.tools : [];
    const input: RunAgentInput = { ...rest, tools, ...(resume.length > 0 && { resume }) };
    const relayed =
      typeof source === "function"
        ? await source({ ...run, input: { ...run.input, tools } })
        : (source.clone() as AgUiAgent);
    if (run.signal.aborted) return;

    // Ours is frozen, and agents change theirs.
    const events = isAgent(relayed) ? eventsOf(relayed, structuredClone(input)) : from(relayed);
    conclude(run, await forward(run, expand(events), input, options));
  };
  return Object.assign(agent, { capabilities: { tools: { clientProvided: frontendTools } } });
}

/** Expands chunks, and tells a failure of the agent from a fault in its stream. */
function expand(events: Observable<BaseEvent>): Observable<AGUIEvent> {
  const expanded = events.pipe(
    catchError((cause: unknown) => {
      throw cause instanceof RunError ? cause : new RunError("agent_error", { cause });
    }),
    transformChunks(),
    catchError((cause: unknown) => {
      throw cause instanceof RunError ? cause : new RunError("stream_failed", { cause });
    }),
  );
  // `emit` validates each.
  return expanded as Observable<AGUIEvent>;
}

type Terminal = RunFinishedEvent | RunErrorEvent;

/** Emits an agent's events, and resolves with its terminal one. */
async function forward<Context>(
  run: AgentRun<Context>,
  events: Observable<AGUIEvent>,
  { runId, tools }: RunAgentInput,
  { raw = false }: RelayOptions,
): Promise<Terminal | undefined> {
  const frontend = new Set(tools.map(({ name }) => name));
  let started = false;
  let terminal: Terminal | undefined;

  const take = (event: AGUIEvent): void => {
    const { type } = event;
    terminal = type === EventType.RUN_FINISHED || type === EventType.RUN_ERROR ? event : undefined;
    if (type !== EventType.RUN_ERROR && started === (type === EventType.RUN_STARTED)) {
      illegal(started ? "RUN_STARTED comes inside a run" : "An event comes outside a run");
    }
    started = !terminal;
    if (terminal || type === EventType.RUN_STARTED || (type === EventType.RAW && !raw)) return;
    const isFrontend = type === EventType.TOOL_CALL_START && frontend.has(event.toolCallName);
    run.emit(raw || event.rawEvent === undefined ? event : { ...event, rawEvent: undefined }, {
      frontend: isFrontend,
    });
  };
  // A run of another id may be a replay, with the requested one still to come.
  const goesOn = () =>
    !run.signal.aborted &&
    (!terminal || (terminal.type === EventType.RUN_FINISHED && terminal.runId !== runId));

  const taken = events.pipe(
    tap(take),
    takeWhile(goesOn),
    takeUntil(fromEvent(run.signal, "abort")),
  );
  await lastValueFrom(taken, { defaultValue: undefined });
  return terminal;
}

function conclude<Context>(run: AgentRun<Context>, terminal: Terminal | undefined): void {
  if (!terminal) return illegal("The stream ends before its run does");
  for (const usage of terminal.usage ?? []) run.usage(usage);
  if (terminal.type === EventType.RUN_ERROR) {
    throw new RunError("agent_error", { cause: new Error(terminal.message) });
  }
  const { outcome } = terminal;
  if (!outcome || outcome.type === "success") return run.result(terminal.result);
  if (outcome.type === "cancelled") return run.cancel("agent");
  if (outcome.type !== "interrupt" || !outcome.interrupts?.length) {
    throw new RunError("unsupported_run_state");
  }
  for (const interrupt of outcome.interrupts) run.interrupt(interrupt);
}
