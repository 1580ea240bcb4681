import type { Message } from "@ag-ui/core";
import type { RunRecord, RunStatus, StoredInterrupt } from "../../schema/documents.js";
import { merged } from "../merged.js";
import { Running } from "./chart.js";
import { charts } from "./charts.js";
import { isPending } from "./interrupts.js";

/** The snapshot that admission stores: a run is reserved and started by the same write. */
export const startedSnapshot = (runId: string): RunRecord["snapshot"] =>
  new Running(charts.run, { input: { runId }, inspection: undefined, perform() {} }).stored({
    type: "start",
  });

export function awaitingUntil(interrupts: StoredInterrupt[]): number | undefined {
  const expiries = interrupts.filter(isPending).map(({ snapshot }) => snapshot.context.expiresAt);
  return expiries.length > 0 ? expiries.reduce((a, b) => Math.max(a, b)) : undefined;
}

type Ended = Pick<RunRecord, "snapshot" | "sequence" | "calls" | "usedTools" | "outcome"> & {
  now: number;
  /** What the run produced. */
  messages: Message[];
  raised: StoredInterrupt[];
};

/** A run's last record, whether its owner writes it or the instance that recovers it. */
export function endedRecord(record: RunRecord, ended: Ended): RunRecord {
  const { snapshot, sequence, calls, outcome, raised } = ended;
  const interrupts = [...record.interrupts, ...raised];
  // Clients do not send activities back.
  const last = ended.messages.findLast(({ role }) => role !== "activity");
  return merged(record, {
    status: snapshot.value as RunStatus,
    snapshot,
    sequence,
    calls,
    outcome,
    interrupts,
    awaitingUntil: awaitingUntil(interrupts),
    usedTools: record.usedTools || ended.usedTools,
    updatedAt: ended.now,
    history: last ? merged(record.history, { lastMessageId: last.id }) : record.history,
  });
}

/** A list for the outcome, which leaves out those that are empty. */
export const idsOf = (calls: { id: string }[]) =>
  calls.length > 0 ? calls.map(({ id }) => id) : undefined;
