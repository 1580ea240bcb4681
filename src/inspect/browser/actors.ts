import { EventType, type AGUIEvent } from "@ag-ui/core";
import {
  interruptMachine,
  runMachine,
  stepMachine,
  textMachine,
  type InterruptEvent,
  type RunEvent,
} from "../../../machines/index.js";
import type { RunReport } from "../../runtime/api.js";
import { toolTrails } from "./calls.js";
import { Trail } from "./trail.js";
import { isTerminal, type WatchedRun } from "./watch.js";

/** A run's actors by machine, each in the order in which they started. */
export type Actors = Record<"run" | "step" | "text" | "tool" | "interrupt", Trail[]>;

function endingOf(event: AGUIEvent): RunEvent | undefined {
  if (event.type === EventType.RUN_ERROR || event.type === EventType.SUBAGENT_ERROR) {
    const stopped = event.code === "run_cancelled";
    return stopped ? { type: "cancel", reason: "" } : { type: "fail", code: event.code ?? "" };
  }
  if (event.type !== EventType.RUN_FINISHED && event.type !== EventType.SUBAGENT_FINISHED) return;
  const outcome = event.outcome?.type ?? "success";
  if (outcome === "cancelled") return { type: "cancel", reason: "" };
  return { type: "finish", awaiting: outcome !== "success" };
}

const subagentOf = (event: AGUIEvent) =>
  "subagentRunId" in event ? event.subagentRunId : undefined;

function runTrails(runId: string, events: AGUIEvent[]): Trail[] {
  const start = (label: string) => {
    const trail = new Trail(runMachine, label, { runId });
    trail.send({ type: "start" });
    return trail;
  };
  // A run is reserved and started by one write, so there is no run to show before it has started.
  const runs = new Map([[undefined as string | undefined, start("this run")]]);
  for (const event of events) {
    if (event.type === EventType.SUBAGENT_STARTED) runs.set(event.subagentRunId, start(event.name));
    const ending = endingOf(event);
    if (ending) runs.get(subagentOf(event))?.send(ending, { type: "closed" }, { type: "stored" });
  }
  return [...runs.values()];
}

function stepTrails(events: AGUIEvent[]): Trail[] {
  const steps = new Map<string | undefined, Trail<typeof stepMachine>>();
  for (const [index, event] of events.entries()) {
    if (event.type !== EventType.STEP_STARTED && event.type !== EventType.STEP_FINISHED) continue;
    const owner = subagentOf(event);
    const trail = steps.get(owner) ?? new Trail(stepMachine, owner ?? "this run", {});
    steps.set(owner, trail);
    const next = events[index + 1]?.type;
    // The wire does not name a step's kind, but only a tool step opens with a result.
    if (event.type === EventType.STEP_STARTED) {
      trail.send({ type: next === EventType.TOOL_CALL_RESULT ? "tool" : "completion" });
    } else if (trail.state !== "open.tool" || next !== EventType.STEP_STARTED) {
      trail.send({ type: "close" });
    }
  }
  return [...steps.values()];
}

function textTrails(events: AGUIEvent[]): Trail[] {
  const texts = new Map<string, Trail<typeof textMachine>>();
  for (const event of events) {
    if (
      event.type === EventType.TEXT_MESSAGE_START ||
      event.type === EventType.REASONING_MESSAGE_START
    ) {
      const { messageId } = event;
      const kind = event.type === EventType.TEXT_MESSAGE_START ? "text" : "reasoning";
      const trail = new Trail(textMachine, `${kind} ${texts.size + 1}`, { messageId, kind });
      texts.set(messageId, trail);
      trail.send({ type: "open" });
    } else if (
      event.type === EventType.TEXT_MESSAGE_END ||
      event.type === EventType.REASONING_MESSAGE_END
    ) {
      texts.get(event.messageId)?.send({ type: "close" });
    }
  }
  return [...texts.values()];
}

const decisions: Record<RunReport["interrupts"][number]["status"], InterruptEvent> = {
  pending: { type: "tick", now: 0 },
  approved: { type: "approve", now: 0 },
  denied: { type: "deny" },
  cancelled: { type: "cancel" },
  expired: { type: "tick", now: 1 },
};

function interruptTrail({ id, reason, status }: RunReport["interrupts"][number]): Trail {
  const label = reason === "tool_call" ? "approval" : "question";
  const trail = new Trail(interruptMachine, label, { interruptId: id, expiresAt: 1 });
  trail.send(decisions[status]);
  return trail;
}

/** Works a run's actors out from its events and its record, so it needs no inspection events. */
export function actorsOf({ target, entries, names, report: latest }: WatchedRun): Actors {
  const events = entries.map(({ event }) => event);
  // An ended record would run ahead of events that are still on their way.
  const report = latest?.sequence === 0 || events.some(isTerminal) ? latest : undefined;
  return {
    run: target && latest ? runTrails(target.runId, events) : [],
    step: stepTrails(events),
    text: textTrails(events),
    tool: toolTrails(events, report, names),
    interrupt: report?.interrupts.map(interruptTrail) ?? [],
  };
}
