import type { RunRecord, RunStatus, StoredInterrupt } from "../../schema/documents.js";
import { merged } from "../merged.js";
import type { Change } from "../thread/changes.js";
import { defaultTitle } from "../thread/thread.js";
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
  /** The thread as the run leaves it. */
  thread: Change["thread"];
  raised: StoredInterrupt[];
};

/** A run's last record, whether its owner writes it or the instance that recovers it. */
export function endedRecord(record: RunRecord, ended: Ended): RunRecord {
  const { snapshot, sequence, calls, outcome, raised } = ended;
  const interrupts = [...record.interrupts, ...raised];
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
    title: defaultTitle(ended.thread.messages),
    history: merged(record.history, { end: ended.thread.version }),
  });
}

/** A list for the outcome, which leaves out those that are empty. */
export const idsOf = (calls: { id: string }[]) =>
  calls.length > 0 ? calls.map(({ id }) => id) : undefined;
