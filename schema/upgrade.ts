import { FORMAT, type CallRecord, type RunRecord } from "./documents.js";

/** The formats that this version reads. */
export const READABLE_FORMATS = [1, FORMAT] as const;

const isFormat1 = ({ format }: { format: number }) => format === 1;

/**
 * A run's record in the current format, whichever release stored it. The texts of a format 1 run
 * stay as they are, and the missing `history.start` tells their reader so.
 */
export const upgradeRun = (stored: RunRecord): RunRecord =>
  isFormat1(stored)
    ? { ...stored, format: FORMAT, history: { follows: stored.history?.follows } }
    : stored;

export const upgradeCall = (stored: CallRecord): CallRecord =>
  isFormat1(stored) ? { ...stored, format: FORMAT } : stored;
