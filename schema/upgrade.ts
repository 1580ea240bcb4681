import { FORMAT, type CallRecord, type RunRecord } from "./documents.js";

/** The formats that this version reads. */
export const READABLE_FORMATS = [1, FORMAT] as const;

const isFormat1 = ({ format }: { format: number }) => format === 1;

/** Format 1 holds whatever an agent gave `RunError` as its code, which may be nothing or a number. */
function withFailureCode(snapshot: RunRecord["snapshot"]): RunRecord["snapshot"] {
  const { context } = snapshot;
  if (context.ending?.type !== "failed" || typeof context.ending.code === "string") return snapshot;
  return { ...snapshot, context: { ...context, ending: { type: "failed", code: "agent_error" } } };
}

/**
 * A run's record in the current format, whichever release stored it. The texts of a format 1 run
 * stay as they are, and the missing `history.start` tells their reader so.
 */
export const upgradeRun = (stored: RunRecord): RunRecord =>
  isFormat1(stored)
    ? {
        ...stored,
        format: FORMAT,
        snapshot: withFailureCode(stored.snapshot),
        history: { follows: stored.history?.follows },
      }
    : stored;

export const upgradeCall = (stored: CallRecord): CallRecord =>
  isFormat1(stored) ? { ...stored, format: FORMAT } : stored;
