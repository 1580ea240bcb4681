const event =
  (type, ...names) =>
  (...values) => ({
    type,
    ...Object.fromEntries(names.map((name, index) => [name, values[index]])),
    ...values[names.length],
  });

export const started = (more?) => ({ type: "RUN_STARTED", threadId: "t", runId: "r", ...more });
export const finished = (more?) => ({ type: "RUN_FINISHED", threadId: "t", runId: "r", ...more });
export const failed = { type: "RUN_ERROR", message: "No." };
export const run = (...events) => [started(), ...events, finished()];
export const pending = (...ids) =>
  finished({ outcome: { type: "success", pendingToolCallIds: ids } });
export const by = (subagentRunId) => ({ subagentRunId });

// Each takes its required members in order, and then an object of any others.
export const textStart = event("TEXT_MESSAGE_START", "messageId");
export const textDelta = event("TEXT_MESSAGE_CONTENT", "messageId", "delta");
export const textEnd = event("TEXT_MESSAGE_END", "messageId");
export const textChunk = event("TEXT_MESSAGE_CHUNK");
export const callStart = event("TOOL_CALL_START", "toolCallId", "toolCallName");
export const callArgs = event("TOOL_CALL_ARGS", "toolCallId", "delta");
export const callEnd = event("TOOL_CALL_END", "toolCallId");
export const callChunk = event("TOOL_CALL_CHUNK");
export const stepStart = event("STEP_STARTED", "stepName");
export const stepEnd = event("STEP_FINISHED", "stepName");
export const spanStart = event("REASONING_START", "messageId");
export const spanEnd = event("REASONING_END", "messageId");
export const thoughtStart = event("REASONING_MESSAGE_START", "messageId", "role");
export const thoughtDelta = event("REASONING_MESSAGE_CONTENT", "messageId", "delta");
export const thoughtEnd = event("REASONING_MESSAGE_END", "messageId");
export const encrypted = event(
  "REASONING_ENCRYPTED_VALUE",
  "subtype",
  "entityId",
  "encryptedValue",
);
export const childStart = event("SUBAGENT_STARTED", "subagentRunId", "name");
export const childEnd = event("SUBAGENT_FINISHED", "subagentRunId");
export const activity = event("ACTIVITY_SNAPSHOT", "messageId", "activityType", "content");
export const activityDelta = event("ACTIVITY_DELTA", "messageId", "activityType", "patch");
export const state = event("STATE_SNAPSHOT", "snapshot");
export const stateDelta = event("STATE_DELTA", "delta");
export const snapshot = event("MESSAGES_SNAPSHOT", "messages");

export const text = (id, more?) => [textStart(id, more), textDelta(id, "x"), textEnd(id)];
export const call = (id, more?) => [callStart(id, "f", more), callArgs(id, "{}"), callEnd(id)];
export const result = (toolCallId, messageId = `${toolCallId}:result`) => ({
  type: "TOOL_CALL_RESULT",
  toolCallId,
  messageId,
  content: "",
});

export const heldCall = {
  id: "a",
  role: "assistant",
  toolCalls: [{ id: "c", type: "function", function: { name: "f", arguments: "{}" } }],
};
export const heldResult = { id: "held", role: "tool", toolCallId: "c", content: "" };
