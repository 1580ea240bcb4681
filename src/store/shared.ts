import type { RunRecord } from "../../schema/documents.js";
import { ConflictError, NotFoundError } from "../errors.js";

/** `readJournal` stops adding entries once it has this many characters of events. */
export const JOURNAL_PAGE_LENGTH = 2 * 1024 * 1024;

type Version = Pick<RunRecord, "digest" | "revision" | "writeId">;

/** Explains a save whose condition failed: throws why, unless `stored` is that very save. */
export function assertAlreadySaved(record: RunRecord, stored: Version | null | undefined): void {
  if (!stored) throw new NotFoundError("run");
  if (stored.digest !== record.digest) {
    throw new ConflictError("run_conflict", "This run id was used with a different input.");
  }
  if (stored.revision !== record.revision + 1 || stored.writeId !== record.writeId) {
    throw new ConflictError("stale_record", "The run has changed since it was read.");
  }
}
