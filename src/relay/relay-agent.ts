import { transformChunks } from "@ag-ui/client";
import { EventType, type AGUIEvent, type BaseEvent, type RunAgentInput } from "@ag-ui/core";
import {
  catchError,
  filter,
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
import { refuseUnknown } from "../options.js";
import { checkText, illegal } from "../run/checks.js";
import { eventsOf, isAgent, type AgUiAgent } from "./source.js";
import { UpstreamRuns, type Terminal } from "./upstream-runs.js";

/**
 * An @ag-ui/client agent, which is cloned for each run, or a function that gives each run its own
 * agent or its events.
 */
export type RelaySource<Context = unknown> =
  AgUiAgent | ((run: AgentRun<Context>) => Relayed | PromiseLike<Relayed>);

type Relayed = AgUiAgent | AsyncIterable<BaseEvent>;

export interface RelayOptions<Context = unknown> {
  /** Passes the client's tools on. Default: false. */
  frontendTools?: boolean;
  /** Publishes `RAW` events and `rawEvent` members, which no redaction covers. Default: false. */
  raw?: boolean;
  /** The thread id that the agent is given. Default: a UUID that no other user or thread has. */
  threadId?: (run: AgentRun<Context>) => string;
}

/**
 * Gives any AG-UI agent this library's identity, storage, redaction and interrupts.
 *
 * @example
 * createRuntime({ store, agent: relayAgent(new HttpAgent({ url: "http://127.0.0.1:8000/" })) });
 */
export function relayAgent<Context = unknown>(
  source: RelaySource<Context>,
  options: RelayOptions<Context> = {},
): Agent<Context> {
  refuseUnknown(options, ["frontendTools", "raw", "threadId"], "relayAgent");
  const { frontendTools = false, raw = false } = options;
  const agent = async (run: AgentRun<Context>) => {
    const threadId = options.threadId ? options.threadId(run) : run.upstreamThreadId();
    checkText(threadId, "The thread id for a relayed agent");
    const tools = frontendTools ? run.input.tools : [];
    // Clients never send activities, so agents do not expect them.
    const messages = run.input.messages.filter(({ role }) => role !== "activity");
    const { resume, ...rest } = { ...run.input, threadId, tools, messages };
    const input: RunAgentInput = resume.length > 0 ? { ...rest, resume } : rest;
    const relayed =
      typeof source === "function"
        ? await source({ ...run, input: { ...rest, resume } })
        : (source.clone() as AgUiAgent);
    if (run.signal.aborted) return;

    // Ours is frozen, and agents change theirs.
    const events = isAgent(relayed) ? eventsOf(relayed, structuredClone(input)) : from(relayed);
    conclude(run, await forward(run, expand(events), input, raw));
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

/** Emits an agent's events, and resolves with its terminal one. */
async function forward<Context>(
  run: AgentRun<Context>,
  events: Observable<AGUIEvent>,
  input: RunAgentInput,
  raw: boolean,
): Promise<Terminal | undefined> {
  const frontendTools = new Set(input.tools.map(({ name }) => name));
  const runs = new UpstreamRuns(input, (event) => {
    if (event.type === EventType.RAW && !raw) return;
    const frontend =
      event.type === EventType.TOOL_CALL_START
        ? frontendTools.has(event.toolCallName)
        : event.type === EventType.MESSAGES_SNAPSHOT && frontendTools.size > 0;
    run.emit(raw || event.rawEvent === undefined ? event : { ...event, rawEvent: undefined }, {
      frontend,
    });
  });
  const taken = events.pipe(
    // The stock client passes over a type from a later version, wherever it comes.
    filter(({ type }) => type in EventType),
    tap((event) => runs.take(event)),
    takeWhile(() => !run.signal.aborted && !runs.isOver),
    takeUntil(fromEvent(run.signal, "abort")),
  );
  await lastValueFrom(taken, { defaultValue: undefined });
  runs.end();
  return runs.terminal;
}

function conclude<Context>(run: AgentRun<Context>, terminal: Terminal | undefined): void {
  if (!terminal) return illegal("The stream ends before its run does");
  for (const usage of terminal.usage ?? []) run.usage(usage);
  if (terminal.type === EventType.RUN_ERROR) {
    throw new RunError("agent_error", { cause: new Error(terminal.message) });
  }
  const { outcome } = terminal;
  if (outcome?.type === "cancelled") return run.cancel("agent");
  // An outcome from a later version reads as success, as it does to the stock client.
  if (outcome?.type !== "interrupt") return run.result(terminal.result);
  if (!outcome.interrupts?.length) throw new RunError("unsupported_run_state");
  for (const interrupt of outcome.interrupts) run.interrupt(interrupt);
}
