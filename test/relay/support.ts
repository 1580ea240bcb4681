import { relayAgent } from "ag-ui-actors/relay";
import { expect } from "vitest";
import { serve } from "../support/app.js";

export const finished = (outcome?) => ({ type: "RUN_FINISHED", outcome });

export const says = (messageId, delta) => ({ type: "TEXT_MESSAGE_CHUNK", messageId, delta });
export const snapshot = (messages) => ({ type: "MESSAGES_SNAPSHOT", messages });
export const state = (value) => ({ type: "STATE_SNAPSHOT", snapshot: value });

/** An assistant message that makes one call, and the message with its result. */
export const exchange = (toolCallId, content, name = "search") => [
  {
    id: `calls-${toolCallId}`,
    role: "assistant",
    toolCalls: [{ id: toolCallId, type: "function", function: { name, arguments: "{}" } }],
  },
  { id: `answers-${toolCallId}`, role: "tool", toolCallId, content },
];

export const results = ({ messages }) =>
  messages.filter(({ role }) => role === "tool").map(({ content }) => content);

/** Checks that a reload shows what a live page does, and gives the reload's events. */
export async function expectSameAfterReload(app, { agent }) {
  const { events, messages, state = {} } = await app.reload();
  expect({ messages, state }).toEqual({ messages: agent.messages, state: agent.state });
  return events;
}

export const call = (toolCallId, toolCallName = "search", parentMessageId?) => [
  { type: "TOOL_CALL_START", toolCallId, toolCallName, parentMessageId },
  { type: "TOOL_CALL_ARGS", toolCallId, delta: "{}" },
  { type: "TOOL_CALL_END", toolCallId },
];

export const result = (
  toolCallId,
  content,
  messageId = `result-${content.length}-${toolCallId}`,
) => ({
  type: "TOOL_CALL_RESULT",
  messageId,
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
  return { ...(await serve({ agent, ...options })), agent, inputs };
}
