import { EventType, type AGUIEvent, type Metadata } from "@ag-ui/core";
import { toolMachine } from "../../../machines/index.js";
import type { RunReport } from "../../runtime/api.js";
import { Trail } from "./trail.js";

/** What a run's events and record say of one call. */
interface Facts {
  name?: string;
  streaming?: boolean;
  gated?: boolean;
  approved?: boolean;
  claimed?: boolean;
  /** The state that it settled in. */
  outcome?: string;
}

/** The tool machine's state when it gave this result, as the runtime notes it on the result. */
export const resultStatus = ({ metadata }: { metadata?: Metadata }) =>
  (metadata?.["ag-ui-actors"] as { status?: string } | undefined)?.status;

function gather(events: AGUIEvent[], report: RunReport | undefined): Map<string, Facts> {
  const calls = new Map<string, Facts>();
  const note = (id: string, facts: Facts) => calls.set(id, { ...calls.get(id), ...facts });
  const raised = new Set<string>();
  for (const event of events) {
    if (event.type === EventType.TOOL_CALL_START) {
      note(event.toolCallId, { name: event.toolCallName, streaming: true });
    } else if (event.type === EventType.TOOL_CALL_END) {
      note(event.toolCallId, { streaming: false });
    } else if (event.type === EventType.TOOL_CALL_RESULT) {
      note(event.toolCallId, { outcome: resultStatus(event) });
    } else if (event.type === EventType.RUN_FINISHED && event.outcome?.type === "interrupt") {
      for (const { id } of event.outcome.interrupts) raised.add(id);
    }
  }
  for (const { id, toolCallId, status } of report?.interrupts ?? []) {
    // The answer to this run's own interrupt moves the call in a later run, not in this one.
    if (toolCallId)
      note(toolCallId, { gated: true, approved: status === "approved" && !raised.has(id) });
  }
  for (const { toolCallId, status } of report?.calls ?? []) {
    note(toolCallId, { claimed: status === "executing" });
  }
  for (const id of report?.unknownToolCallIds ?? []) note(id, { outcome: "unknown" });
  for (const id of report?.pendingToolCallIds ?? []) note(id, { outcome: "delegated" });
  return calls;
}

function trailOf(toolCallId: string, facts: Facts): Trail {
  const { name = toolCallId, streaming, gated, approved, claimed, outcome } = facts;
  const executor = outcome === "delegated" ? "client" : "server";
  const trail = new Trail(toolMachine, name, { toolCallId, name, executor });
  if (streaming) return trail;
  trail.send({ type: "endArguments" });
  const check = { type: "check", idempotent: false } as const;
  const ended = (ending: "cancelled" | "lost") =>
    ({ type: "runEnded", ending, isOwn: true }) as const;
  const decided = (consent: "given" | "refused") =>
    ({ type: "carryOver", consent, isResume: true }) as const;
  if (gated) trail.send(check, { type: "checked", needsPerson: true });
  if (approved) trail.send(decided("given"));
  const ran = outcome === "done" || outcome === "unknown" || (approved && outcome === "errored");
  if (claimed || ran)
    trail.send(check, { type: "checked", needsPerson: false }, { type: "claimed" });

  if (outcome === "done") trail.send({ type: "resolve" });
  else if (outcome === "unknown") trail.jump(ended("lost"));
  else if (outcome === "errored" && (claimed || ran)) trail.jump({ type: "throw" });
  // Events do not say whether the tool threw or was never started.
  else if (outcome === "errored")
    trail.jump(
      check,
      { type: "checked", needsPerson: false },
      { type: "claimed" },
      { type: "throw" },
    );
  else if (outcome === "denied" && gated && !approved) trail.send(decided("refused"));
  else if (outcome === "denied") trail.jump(ended("cancelled"));
  return trail;
}

export const toolTrails = (
  events: AGUIEvent[],
  report: RunReport | undefined,
  names: ReadonlyMap<string, string>,
): Trail[] =>
  [...gather(events, report)].map(([id, facts]) => trailOf(id, { name: names.get(id), ...facts }));
