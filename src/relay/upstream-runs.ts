import {
  EventType,
  type AGUIEvent,
  type RunAgentInput,
  type RunErrorEvent,
  type RunFinishedEvent,
} from "@ag-ui/core";
import { callsOf } from "../protocol/messages.js";
import { illegal } from "../run/checks.js";

export type Terminal = RunFinishedEvent | RunErrorEvent;

/** Room for a snapshot of the largest size, and as much again. */
const HELD_CHARS = 16 * 1024 * 1024;

/** For each event that opens something: the member that names it, and the event that closes it. */
const OPENERS: Partial<Record<EventType, [member: string, closer: EventType]>> = {
  TEXT_MESSAGE_START: ["messageId", EventType.TEXT_MESSAGE_END],
  REASONING_MESSAGE_START: ["messageId", EventType.REASONING_MESSAGE_END],
  TOOL_CALL_START: ["toolCallId", EventType.TOOL_CALL_END],
  STEP_STARTED: ["stepName", EventType.STEP_FINISHED],
  SUBAGENT_STARTED: ["subagentRunId", EventType.SUBAGENT_FINISHED],
};
const MEMBER_OF = new Map(Object.values(OPENERS).map(([member, closer]) => [closer, member]));

/**
 * Makes one run of an agent's stream, which may replay earlier runs ahead of the requested one.
 * Many agents name a run as they please, so only the next `RUN_STARTED` proves that one was a replay.
 */
export class UpstreamRuns {
  /** How the latest run ended, if it has. */
  terminal: Terminal | undefined;
  readonly #input: RunAgentInput;
  readonly #emit: (event: AGUIEvent) => void;
  #historyIds: Set<string> | undefined;
  #current: { isRequested: boolean } | undefined;
  /** A run of another id looks like one that the thread has, so its events wait here. */
  #heldBack: AGUIEvent[] | undefined;
  #heldChars = 0;
  #hasChangedState = false;
  /** The events that would close what a run of another id has open. */
  readonly #closers = new Map<string, AGUIEvent>();

  constructor(input: RunAgentInput, emit: (event: AGUIEvent) => void) {
    this.#input = input;
    this.#emit = emit;
  }

  /** True once nothing that matters can follow. */
  get isOver(): boolean {
    return this.terminal !== undefined && this.#current?.isRequested === true;
  }

  take(event: AGUIEvent): void {
    const isInRun = this.#current !== undefined && !this.terminal;
    if (event.type === EventType.RUN_ERROR) this.terminal = event;
    else if (event.type === EventType.RUN_STARTED) {
      if (isInRun) illegal("RUN_STARTED comes inside a run");
      this.#startRun(event.runId);
    } else if (!isInRun) illegal("An event comes outside a run");
    else if (event.type === EventType.RUN_FINISHED) this.terminal = event;
    else if (this.#current!.isRequested) this.#emit(event);
    else this.#takeFromOther(event);
  }

  /** The stream has ended, so its last run was the requested one. */
  end(): void {
    for (const event of this.#heldBack ?? []) this.#emit(event);
  }

  #startRun(runId: string): void {
    // A run that failed need not have closed anything.
    for (const closer of [...this.#closers.values()].reverse()) this.#emit(closer);
    this.#closers.clear();
    // The input's state has what a replayed run did to it already.
    if (this.#heldBack && this.#hasChangedState) {
      this.#emit({ type: EventType.STATE_SNAPSHOT, snapshot: this.#input.state });
      this.#hasChangedState = false;
    }
    this.terminal = this.#heldBack = undefined;
    this.#heldChars = 0;
    this.#current = { isRequested: runId === this.#input.runId };
  }

  /** A snapshot from before the latest question would take that question out of the thread. */
  #isOutdated(event: AGUIEvent): boolean {
    if (event.type !== EventType.MESSAGES_SNAPSHOT || !Array.isArray(event.messages)) return false;
    const asked = this.#input.messages.findLast(({ role }) => role === "user");
    return asked !== undefined && !event.messages.some(({ id }) => id === asked.id);
  }

  /** A run that goes on for this long is no replay. From then on the limits on output apply to it. */
  #holdBack(held: AGUIEvent[], event: AGUIEvent): void {
    held.push(event);
    this.#heldChars += JSON.stringify(event).length;
    if (this.#heldChars <= HELD_CHARS) return;
    this.#current = { isRequested: true };
    for (const waiting of held.splice(0)) this.#emit(waiting);
  }

  #takeFromOther(event: AGUIEvent): void {
    const members = event as AGUIEvent & Record<string, string | undefined>;
    const [opens, closer] = OPENERS[event.type] ?? [];
    this.#historyIds ??= new Set(
      this.#input.messages.flatMap((message) => [
        message.id,
        ...callsOf(message).map(({ id }) => id),
      ]),
    );
    const isRepeat = opens && this.#historyIds.has(members[opens] ?? "");
    if (isRepeat || this.#isOutdated(event)) this.#heldBack ??= [];
    if (this.#heldBack) return this.#holdBack(this.#heldBack, event);
    this.#hasChangedState ||= event.type.startsWith("STATE");

    const { subagentRunId } = members;
    const type =
      closer ??
      (event.type === EventType.SUBAGENT_ERROR ? EventType.SUBAGENT_FINISHED : event.type);
    const member = MEMBER_OF.get(type);
    const key =
      member && JSON.stringify([type, members[member], member === "stepName" && subagentRunId]);
    if (key && opens)
      this.#closers.set(key, { type, [opens]: members[opens], subagentRunId } as AGUIEvent);
    else if (key) this.#closers.delete(key);
    this.#emit(event);
  }
}
