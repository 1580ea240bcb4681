import { isDeepStrictEqual } from "node:util";
import { checkStream } from "ag-ui-actors/testing";
import {
  endingOf,
  isTerminal,
  receiptOf,
  type RunHistory,
  type Stream,
  type ThreadHistory,
} from "./history.js";

function* doubleExecutions({ modelCalls, effects, approved }: ThreadHistory) {
  for (const [index, call] of modelCalls.entries()) {
    if (modelCalls.indexOf(call) < index) yield `the model was called again for ${call}`;
  }
  for (const effect of effects) {
    const { tool, toolCallId, idempotencyKey } = effect;
    const first = effects.find((other) => other.toolCallId === toolCallId)!;
    const isHarmless = tool === "reserve" && idempotencyKey === first.idempotencyKey;
    if (first !== effect && !isHarmless) yield `${tool} ${toolCallId} ran again`;
    if (tool !== "lookup" && !approved.has(toolCallId)) yield `${toolCallId} ran unapproved`;
  }
}

function* lostOutcomes(thread: ThreadHistory) {
  if (thread.stuck) return;
  for (const { runId, streams, stored } of thread.runs) {
    for (const stream of streams) {
      const last = stream.events.at(-1);
      if (last && !stored) yield `${runId} was acknowledged, and is gone`;
      else if (isTerminal(last) && !isDeepStrictEqual(last, stored!.events.at(-1))) {
        yield `${runId} was announced as ${endingOf(stream)}, and is stored as ${endingOf(stored!)}`;
      }
    }
  }
  yield* untrueResults(thread);
}

/** Holds what clients and the model were told of each call against what the tools did. */
function* untrueResults({ runs, effects, lastPrompt }: ThreadHistory) {
  const ran = new Set(effects.map(({ toolCallId }) => toolCallId));
  const toClients = runs
    .flatMap(({ streams }) => streams.flatMap(({ events }) => events))
    .filter((event) => event.type === "TOOL_CALL_RESULT")
    .map(({ toolCallId, content }) => [toolCallId, JSON.stringify(content)] as const);
  const toModel = new Map(
    lastPrompt
      .flatMap((message) => (message.role === "tool" ? message.content : []))
      .filter((part) => part.type === "tool-result")
      .map(({ toolCallId, output }) => [toolCallId, JSON.stringify(output)]),
  );

  for (const [id, text] of [...toClients, ...toModel]) {
    const isReceipt = text.includes(receiptOf(id));
    if (isReceipt !== ran.has(id) && !text.includes("outcome is unknown")) {
      yield `${id} ${ran.has(id) ? "ran" : "never ran"}, and was reported as ${text}`;
    }
    if (isReceipt && toModel.get(id)?.includes(receiptOf(id)) === false) {
      yield `${id} had a result, and the model is now told ${toModel.get(id)}`;
    }
  }
  for (const id of ran) if (!toModel.has(id)) yield `${id} ran, and is missing from the history`;
}

function* gapsOrRepeats({ threadId, runs, reloads }: ThreadHistory) {
  for (const run of runs) {
    const { runId, streams, stored, messages } = run;
    if (!stored) continue;
    for (const stream of [stored, ...streams]) {
      if (stream.events.length === 0) continue;
      const difference = differenceOf(stream, run);
      if (difference) yield `${runId} ${difference}`;
      yield* illegalities(runId, stream.events, { threadId, runId, history: messages });
    }
  }
  for (const events of reloads) yield* illegalities("a reload", events, { threadId });
}

function* illegalities(name: string, ...stream: Parameters<typeof checkStream>) {
  try {
    checkStream(...stream);
  } catch (error) {
    yield `${name}: ${(error as Error).message}`;
  }
}

/** A client that is behind is sent snapshots right after `RUN_STARTED`, which have no numbers. */
function withoutCatchUp({ ids, events }: Stream): Stream {
  const end = events.findIndex(
    ({ type }, index) => index > 0 && !(ids[index] === 0 && type.endsWith("_SNAPSHOT")),
  );
  const count = Math.max(end - 1, 0);
  return { ids: ids.toSpliced(1, count), events: events.toSpliced(1, count) };
}

/** A reader gets what is stored. Only of a lost run can it also have had events that were not. */
function differenceOf(whole: Stream, { stored }: RunHistory): string | undefined {
  const stream = withoutCatchUp(whole);
  const content = stream.events.slice(0, -1);
  const kept = stored!.events.slice(0, -1);
  const last = stored!.ids.at(-1)!;
  // Over SSE, a lost run's ending has no number for a reader that is already past it.
  const isUnnumbered = stream.ids.at(-1) === 0 && last <= content.length;
  const numbers = [...content.map((_, index) => index + 1), isUnnumbered ? 0 : last];
  if (!isDeepStrictEqual(stream.ids, numbers)) return `was numbered ${stream.ids.join(" ")}`;
  const extra = endingOf(stored!) === "worker_lost" ? content.slice(kept.length) : [];
  // The requester's first event differs by design: it echoes the whole input.
  const same = isDeepStrictEqual(content.slice(1), [...kept, ...extra].slice(1));
  return same ? undefined : "was read with other events than are stored";
}

const checks: Record<string, (thread: ThreadHistory) => Iterable<string>> = {
  "double executions": doubleExecutions,
  "lost acknowledged outcomes": lostOutcomes,
  "gaps or repeats in streams": gapsOrRepeats,
  "stuck threads": ({ stuck }) => (stuck ? [stuck] : []),
};

/** Each kind of violation, with a line for each one that the history shows. */
export const check = (threads: ThreadHistory[]): [kind: string, found: string[]][] =>
  Object.entries(checks).map(([kind, find]) => [
    kind,
    threads.flatMap((thread) =>
      Array.from(new Set(find(thread)), (finding) => `${thread.threadId}: ${finding}`),
    ),
  ]);
