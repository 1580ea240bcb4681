import { randomUUID } from "node:crypto";
import { EventType, type AGUIEvent } from "@ag-ui/core";
import { runMachine } from "../../machines/run.js";
import { toolMachine } from "../../machines/tool.js";
import { callStage, type RunRecord } from "../../schema/documents.js";
import { readJournal } from "../delivery/journal.js";
import { NotFoundError } from "../errors.js";
import { callsOf, resultStatusOf } from "../protocol/messages.js";
import { patchInPlace } from "../protocol/patch.js";
import { Transcript } from "../protocol/transcript.js";
import { changeOf } from "../thread/changes.js";
import { readThread, startOf } from "../thread/read.js";
import { expand, isShortForm } from "../thread/short-forms.js";
import type { Thread } from "../thread/thread.js";
import { advance } from "../run/actors.js";
import { endedRecord } from "../run/record.js";
import { callRecord, resultEvent, resultMessageId, resultTexts } from "../run/results.js";
import { eraseLeftovers } from "../store/store.js";
import type { Instance } from "./instance.js";
import { outcomeAttributes } from "./telemetry.js";

/**
 * Fails a live run as `worker_lost`. The save is under the revision that was read, so it loses to
 * an owner that has moved on, and an owner that has not can claim and store nothing after it.
 */
export async function recoverRun(instance: Instance, run: RunRecord): Promise<RunRecord> {
  const { store, settings } = instance;
  const now = settings.clock.now();
  const start = await readThread(store, startOf(run));
  const { transcript, state, sequence } = await readSurvivors(instance, run, start);

  const lost = run.calls.map((snapshot) => advance(toolMachine, snapshot, { type: "lose" }));
  const unknown = lost.filter(({ value }) => value === "unknown");
  const ids = unknown.map(({ context }) => context.toolCallId);
  const stored = new Map((await store.findCalls(run, ids)).map((call) => [call.toolCallId, call]));
  const streamed = new Map(transcript.messages.flatMap(callsOf).map((call) => [call.id, call]));
  const calls = unknown.map((snapshot) => {
    const { toolCallId } = snapshot.context;
    const held = stored.get(toolCallId);
    // The tool ended, and its result was stored, before the process died.
    if (held?.stage === callStage.resolved) return held;
    const own = { runId: run.runId, arguments: streamed.get(toolCallId)?.function.arguments };
    const result = { content: resultTexts.unknown };
    return callRecord(run, { ...own, ...held, snapshot, result, updatedAt: now });
  });
  if (calls.length > 0) await store.putCalls(calls);

  for (const { toolCallId, runId, snapshot, result } of calls) {
    const shown = transcript.resultOf(toolCallId);
    if (!streamed.has(toolCallId) || (shown && resultStatusOf(shown) !== "unknown")) continue;
    transcript.apply(
      resultEvent(shown?.id ?? resultMessageId(run, runId, toolCallId), {
        snapshot,
        result: result!,
      }),
    );
  }
  const unknownIds = calls
    .filter(({ stage }) => stage === callStage.unknown)
    .map((c) => c.toolCallId);

  const { thread, messagesText, stateText } = changeOf(
    start,
    { messages: transcript.messages, state },
    { turn: run.turn, isAgent: true },
  );
  const failure = { type: "fail", code: "worker_lost" } as const;
  const ended = endedRecord(run, {
    snapshot: advance(runMachine, run.snapshot, failure, { type: "closed" }, { type: "stored" }),
    now,
    sequence: sequence + 1,
    thread,
    raised: [],
    calls: lost.filter(({ value }) => value !== "unknown"),
    usedTools: true,
    outcome: { unknownToolCallIds: unknownIds.length > 0 ? unknownIds : undefined },
  });
  const saved = await store
    .save({ ...ended, writeId: randomUUID() }, { output: messagesText, outputState: stateText })
    .catch(async (error: unknown) => {
      if (error instanceof NotFoundError) await eraseLeftovers(store, run);
      throw error;
    });
  const { threadId, runId } = run;
  const fields = { threadId, runId, code: failure.code, unknownToolCallIds: unknownIds };
  settings.logger.error(fields, "A run lost its process and was recovered");
  instance.meters.recoveries.add(1);
  instance.meters.outcomes.add(1, outcomeAttributes(saved.status, saved.snapshot.context.ending));
  instance.live.get(run.key)?.fenced();
  return saved;
}

/** What the journal kept of a run, up to its first gap. */
async function readSurvivors({ store }: Instance, run: RunRecord, start: Thread) {
  const transcript = new Transcript(start.messages);
  let { state } = start;
  let sequence = 0;
  for (let batches; (batches = await readJournal(store, run, sequence)).length > 0;) {
    for (const json of batches.flatMap(({ events }) => events)) {
      const event = JSON.parse(isShortForm(json) ? expand(json, start) : json) as AGUIEvent;
      transcript.apply(event);
      if (event.type === EventType.STATE_SNAPSHOT) state = event.snapshot;
      if (event.type === EventType.STATE_DELTA) state = patchInPlace(state, event.delta);
      sequence++;
    }
  }
  return { transcript, state, sequence };
}
