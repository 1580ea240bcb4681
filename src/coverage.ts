import type { EventType } from "@ag-ui/core";

export interface Coverage {
  family:
    "lifecycle" | "text" | "tool" | "state" | "activity" | "reasoning" | "subagent" | "passthrough";
  /** `accepted`: taken from a relayed agent, and published as other events. */
  status: "produced" | "opt-in" | "accepted";
  reason: string;
}

const entry = (family: Coverage["family"], status: Coverage["status"]) => (reason: string) =>
  Object.freeze({ family, status, reason });

const lifecycle = entry("lifecycle", "produced");
const text = entry("text", "produced");
const tool = entry("tool", "produced");
const state = entry("state", "produced");
const reasoning = entry("reasoning", "opt-in");
const subagent = entry("subagent", "produced");
const EXPANDED = "Expanded into start, content and end by `relayAgent`.";

/** What this library does with each AG-UI event type. */
export const coverage: Readonly<Record<`${EventType}`, Coverage>> = Object.freeze({
  RUN_STARTED: lifecycle("Opens a run once it is stored."),
  RUN_FINISHED: lifecycle("A stored success, interrupt or cancellation."),
  RUN_ERROR: lifecycle("A stored failure, with a fixed message and code."),
  STEP_STARTED: lifecycle("Opens a model response or a round of tool results."),
  STEP_FINISHED: lifecycle("Closes the step before the next opens."),
  TEXT_MESSAGE_START: text("At the first text that is not empty."),
  TEXT_MESSAGE_CONTENT: text("One for each delta, never merged."),
  TEXT_MESSAGE_END: text("Before a call, and at the end of a response."),
  TEXT_MESSAGE_CHUNK: entry("text", "accepted")(EXPANDED),
  TOOL_CALL_START: tool("With an id that is unique in the thread."),
  TOOL_CALL_ARGS: tool("The arguments as the model streams them."),
  TOOL_CALL_END: tool("At the end of the response, before the tool runs."),
  TOOL_CALL_CHUNK: entry("tool", "accepted")(EXPANDED),
  TOOL_CALL_RESULT: tool("One for each server call, redacted by default."),
  STATE_SNAPSHOT: state("On `shareState`, on a replay and on a reload."),
  STATE_DELTA: state("Each change of a shared store."),
  MESSAGES_SNAPSHOT: state("On a reload, or from the host's `emit`, with results redacted."),
  ACTIVITY_SNAPSHOT: entry("activity", "opt-in")("With `publish.toolProgress`, or from `emit`."),
  ACTIVITY_DELTA: entry("activity", "opt-in")("From `emit`, after the activity's snapshot."),
  REASONING_START: reasoning("With `publish.reasoning`: one span around each message."),
  REASONING_MESSAGE_START: reasoning("At the first reasoning that is not empty."),
  REASONING_MESSAGE_CONTENT: reasoning("One for each delta."),
  REASONING_MESSAGE_END: reasoning("When text or a call follows, or the response ends."),
  REASONING_MESSAGE_CHUNK: entry("reasoning", "accepted")(EXPANDED),
  REASONING_END: reasoning("Closes the span."),
  REASONING_ENCRYPTED_VALUE: reasoning("A provider's signature or encrypted reasoning."),
  SUBAGENT_STARTED: subagent("On `subagent`, before any of its events."),
  SUBAGENT_FINISHED: subagent("When it returns."),
  SUBAGENT_ERROR: subagent("When it fails, or is cancelled with its parent."),
  CUSTOM: entry("passthrough", "opt-in")("From `emit` or a relayed agent."),
  RAW: entry("passthrough", "opt-in")("From `emit`, or a relayed agent with `raw`."),
});
