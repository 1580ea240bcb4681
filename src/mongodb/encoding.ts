import { z } from "zod";
import { FORMAT } from "../../schema/documents.js";
import { ConfigurationError } from "../errors.js";
import type { RunRef, ThreadId, ThreadRef } from "../store/store.js";

/** BSON strings are UTF-8, in which ids that differ only in a lone surrogate would be one. */
export const escapeId = (id: string): string => JSON.stringify(id).slice(1, -1);

export const unescapeId = (escaped: string) => JSON.parse(`"${escaped}"`) as string;

/** The shard key. */
export const threadFilter = ({ scope, threadId }: ThreadId) => ({
  scope: escapeId(scope),
  threadId: escapeId(threadId),
});

export const epochFilter = ({ scope, threadId, epoch }: ThreadRef) => ({
  scope: escapeId(scope),
  threadId: escapeId(threadId),
  epoch: escapeId(epoch),
});

export const runFilter = ({ scope, threadId, key }: RunRef) => ({
  scope: escapeId(scope),
  threadId: escapeId(threadId),
  _id: escapeId(key),
});

/** One epoch of a thread as documents spell it. */
export type EpochFilter = ReturnType<typeof epochFilter>;

export const epochOf = ({ scope, threadId, epoch }: EpochFilter): EpochFilter => ({
  scope,
  threadId,
  epoch,
});

export function checkFormat({ format }: { format: unknown }): void {
  if (format === FORMAT) return;
  throw new ConfigurationError(
    `A stored document has format ${String(format)}, and this version of ag-ui-actors reads ` +
      `format ${FORMAT}. Run the version that wrote it.`,
  );
}

export function parseRecord<T>(schema: z.ZodType<T>, json: string): T {
  const record: unknown = JSON.parse(json);
  const { error } = schema.safeParse(record);
  if (error) throw new ConfigurationError(`A stored record is invalid.\n${z.prettifyError(error)}`);
  // Not zod's copy, which drops the members that the schema does not name.
  return record as T;
}
