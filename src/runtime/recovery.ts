import { EventType, type AGUIEvent, type ToolCallStartEvent } from "@ag-ui/core";
import { MachineActor } from "../../machines/actor.js";
import { toolMachine } from "../../machines/tool.js";
import {
  callStage,
  type CallRecord,
  type RunRecord,
  type ToolSnapshot,
} from "../../schema/documents.js";
import { linesAfter } from "../delivery/journal.js";
import { NotFoundError } from "../errors.js";
import { patchInPlace } from "../protocol/patch.js";
import { Transcript } from "../protocol/transcript.js";
import type { Lease, Outcome } from "../run/lease.js";
import { LiveRun } from "../run/live-run.js";
import { eraseLeftovers, type Store } from "../store/store.js";
import { outcomeAttributes } from "../telemetry/telemetry.js";
import { callRecord, stateOf } from "../thread/calls.js";
import { readForRun, startOf } from "../thread/read.js";
import { expand, isShortForm, runsElsewhere, unmarked } from "../thread/short-forms.js";
import type { Thread } from "../thread/thread.js";
import type { Instance } from "./instance.js";
import { lostRun } from "./owner-lease.js";
import { RunWriter } from "./run-writer.js";

/** Adds nothing to the journal, where the lost owner's last writes may still land. */
class RecoveryLease extends RunWriter implements Lease {
  journalled = 0;

  append(): void {}
  hold(): void {}
  deferUntilCallsSaved(): void {}
  release(): void {}

  claim(): Promise<void> {
    return Promise.reject(lostRun());
  }

  async end(outcome: Outcome): Promise<RunRecord> {
    await this.callsSaved();
    return this.saveOutcome(outcome, this.journalled);
  }
}

/** Fails a live run as `worker_lost`, through the same machines and code that end any run. */
export async function recoverRun(instance: Instance, lost: RunRecord): Promise<RunRecord> {
  const { store, settings, limits, inspect, meters } = instance;
  const thread = await readForRun(store, startOf(lost));
  const journal = await readSurvivors(store, lost, thread);
  const lease = new RecoveryLease(instance, settings, store, lost);
  lease.journalled = journal.length;

  // This save loses to an owner that has moved on. One that has not can claim nothing after it, so
  // only now is it safe to say of any call that it did not run.
  // It is made once. Recoveries that overlap would otherwise keep making each other stale.
  const fence = `fence:${lost.key}`;
  if (lost.writeId !== fence) await lease.save({ writeId: fence });
  instance.live.get(lost.key)?.endedElsewhere();
  const carried = (await callsOfLost(store, lost, journal)).map((call) => ({
    call,
    isDropped: false,
  }));
  const start = {
    record: lease.record,
    thread,
    pastCalls: new Map(),
    takenCallIds: new Set<string>(),
    carried,
  };
  const run = new LiveRun({
    start,
    lease,
    settings,
    limits,
    inspect,
    transcript: journal.transcript,
  });
  run.endAsLost(journal.state);
  const ended = await run.ended;
  if (ended instanceof NotFoundError) await eraseLeftovers(store, lost);
  if (ended instanceof Error) throw ended;

  const { threadId, runId, outcome, status, snapshot } = ended;
  const fields = {
    threadId,
    runId,
    code: "worker_lost",
    unknownToolCallIds: outcome?.unknownToolCallIds ?? [],
  };
  settings.logger.error(fields, "A run lost its process and was recovered");
  meters.recoveries.add(1);
  meters.outcomes.add(1, outcomeAttributes(status, snapshot.context.ending));
  return ended;
}

interface Survivors {
  /** How many events there are, and the messages and state that they leave. */
  length: number;
  transcript: Transcript;
  state: unknown;
  /** The calls that the journal shows, by id. */
  calls: Map<string, { start: ToolCallStartEvent; arguments: string; runsHere: boolean }>;
  /** The ids of the calls whose results it shows. */
  answered: Set<string>;
}

/** What the journal kept of a run, up to its first gap. It may be larger than the heap, so no event is kept. */
async function readSurvivors(store: Store, run: RunRecord, thread: Thread): Promise<Survivors> {
  const transcript = new Transcript(thread.messages);
  const calls: Survivors["calls"] = new Map();
  const answered = new Set<string>();
  let { state } = thread;
  let length = 0;
  for (let pages; (pages = linesAfter(await store.readJournal(run, length), length)).length > 0;) {
    for (const line of pages.flatMap(({ lines }) => lines)) {
      const event = JSON.parse(
        isShortForm(line) ? expand(line, thread) : unmarked(line),
      ) as AGUIEvent;
      length++;
      transcript.apply(event);
      if (event.type === EventType.STATE_SNAPSHOT) state = event.snapshot;
      else if (event.type === EventType.STATE_DELTA) state = patchInPlace(state, event.delta);
      else if (event.type === EventType.TOOL_CALL_START) {
        // Format 1 did not mark the calls that run elsewhere.
        const runsHere = run.history.start !== undefined && !runsElsewhere(line);
        calls.set(event.toolCallId, { start: event, arguments: "", runsHere });
      } else if (event.type === EventType.TOOL_CALL_ARGS)
        calls.get(event.toolCallId)!.arguments += event.delta;
      else if (event.type === EventType.TOOL_CALL_RESULT) answered.add(event.toolCallId);
    }
  }
  return { length, transcript, state, calls, answered };
}

/** The last that is known of each call that a lost run had claimed, carried over or streamed. */
async function callsOfLost(
  store: Store,
  run: RunRecord,
  journal: Survivors,
): Promise<CallRecord[]> {
  const unsettled = new Map(run.calls.map((snapshot) => [snapshot.context.toolCallId, snapshot]));
  const ids = [...new Set([...unsettled.keys(), ...journal.calls.keys()])];
  const stored = new Map((await store.findCalls(run, ids)).map((call) => [call.toolCallId, call]));

  return ids.flatMap((toolCallId) => {
    const [record, held, shown] = [
      stored.get(toolCallId),
      unsettled.get(toolCallId),
      journal.calls.get(toolCallId),
    ];
    if (record && (!held || outranks(record, held, journal.answered.has(toolCallId))))
      return record;
    const snapshot = held ?? (shown?.runsHere ? unclaimed(shown.start) : undefined);
    if (!snapshot) return [];
    const own = {
      runId: run.runId,
      arguments: shown?.arguments,
      parentMessageId: shown?.start.parentMessageId,
    };
    return callRecord(run, {
      ...own,
      ...record,
      snapshot,
      result: undefined,
      updatedAt: run.updatedAt,
    });
  });
}

/** Whether a call's own record is later news than its snapshot in the run's. */
function outranks({ stage }: CallRecord, held: ToolSnapshot, isAnswered: boolean): boolean {
  if (stateOf(held) !== "executing") return stage !== callStage.open;
  // That a claimed call did not run counts only if this very run said so.
  return stage === callStage.resolved || (stage === callStage.notRun && isAnswered);
}

function unclaimed({ toolCallId, toolCallName: name }: ToolCallStartEvent): ToolSnapshot {
  const actor = new MachineActor(toolMachine, {
    input: { toolCallId, name, executor: "server" },
  }).start();
  actor.send({ type: "endArguments" });
  return actor.persisted();
}
