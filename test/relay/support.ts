import { relayAgent } from "ag-ui-actors/relay";
import { serve } from "../support/app.js";

export const finished = (outcome?) => ({ type: "RUN_FINISHED", outcome });

export const call = (toolCallId, toolCallName = "search") => [
  { type: "TOOL_CALL_START", toolCallId, toolCallName },
  { type: "TOOL_CALL_ARGS", toolCallId, delta: "{}" },
  { type: "TOOL_CALL_END", toolCallId },
];

export const result = (toolCallId, content) => ({
  type: "TOOL_CALL_RESULT",
  messageId: `result-${content.length}-${toolCallId}`,
  toolCallId,
  content,
});

/** Relays one list of events a run, each after a `RUN_STARTED`. `inputs` is what the agent was given. */
export async function relaying(runs: any[], { relay = {}, ...options }: any = {}) {
  const inputs: any[] = [];
  const agent = relayAgent(async function* ({ input }) {
    const { threadId, runId } = input;
    const events = runs[inputs.push(input) - 1];
    yield { type: "RUN_STARTED", threadId, runId } as any;
    for (const event of typeof events === "function" ? events(input) : events) {
      if (event instanceof Error) throw event;
      yield event.type === "RUN_FINISHED" ? { ...event, threadId, runId } : event;
    }
  }, relay);
  return { ...(await serve({ agent, ...options })), inputs };
}
