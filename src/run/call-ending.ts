import type { Ending } from "../../machines/run.js";
import { relayMemo, resultTexts } from "../thread/calls.js";
import type { RunParts } from "./parts.js";
import type { ToolCall } from "./tool-call.js";

/** Gives a call the facts of its run's ending. The tool machine decides what becomes of it. */
export function tellOfEnding(
  call: ToolCall,
  ending: Ending,
  { start, interrupts }: RunParts,
): void {
  if (call.state.status !== "active") return;
  const { record, request } = start;
  const isOwn = call.runId === record.runId;
  const isOffered = () => isOwn && request?.input.tools.some(({ name }) => name === call.name);
  const memo = relayMemo(call);
  // Some relayed agents report no result for a call that only asked. Its answer is then the result.
  const answer =
    memo && request?.resumption.open.length === 0 ? interrupts.answerTo(call) : undefined;
  const isCompleted = ending.type === "success" || ending.type === "interrupt";
  const content = answer?.isGiven
    ? `${resultTexts.answered} ${JSON.stringify(answer.payload ?? null)}`
    : resultTexts.declined;
  call.send(
    {
      type: "runEnded",
      ending: ending.type === "failed" && ending.code === "worker_lost" ? "lost" : ending.type,
      isOwn,
      offer: memo && (memo.frontend ? "passed" : isOffered() ? "withheld" : undefined),
      answer: answer && (answer.isGiven ? "given" : "refused"),
    },
    { result: answer && isCompleted ? { content } : undefined },
  );
}
