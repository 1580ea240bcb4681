import type { Collection } from "mongodb";
import { FORMAT, runRecordSchema, type RunRecord } from "../../schema/documents.js";
import type { RunDocument } from "../../schema/mongodb.js";
import { merged } from "../merged.js";
import type { Store } from "../store/store.js";
import {
  checkFormat,
  epochFilter,
  escapeId,
  parseRecord,
  threadFilter,
  unescapeId,
} from "./encoding.js";
import type { Texts } from "./texts.js";
import type { RunSummary, Threads } from "./threads.js";

export function runReads(runs: Collection<RunDocument>, threads: Threads, texts: Texts) {
  async function recordOf(run: RunSummary): Promise<RunRecord> {
    checkFormat(run);
    return parseRecord(runRecordSchema, await texts.load(run.record, run));
  }

  const recordsOf = (found: RunSummary[]) => Promise.all(found.map(recordOf));

  return {
    async find(thread, { runId, status, interruptId } = {}) {
      const filter = merged(threadFilter(thread), {
        runId: runId && escapeId(runId),
        status,
        interruptIds: interruptId && escapeId(interruptId),
      });
      const [run] = await threads.read(
        filter,
        runId === undefined
          ? { hint: "turn", sort: { turn: -1 }, limit: 1, singleBatch: true }
          : { hint: "runId" },
      );
      return run && recordOf(run);
    },

    async readTurns(thread, from, to) {
      const found = await threads.read<RunDocument>(
        { ...epochFilter(thread), turn: { $gte: from, $lte: to } },
        { hint: "turn", sort: { turn: 1 }, projection: {} },
      );
      return Promise.all(
        found.map(async (run) => ({
          record: await recordOf(run),
          input: await texts.load(run.input, run),
          output: run.output && (await texts.load(run.output, run)),
        })),
      );
    },

    async listRuns(thread, { limit, beforeTurn = Infinity }) {
      const filter = merged(threadFilter(thread), { turn: { $lt: beforeTurn } });
      return recordsOf(await threads.read(filter, { hint: "turn", sort: { turn: -1 }, limit }));
    },

    async listThreads(scope, { limit, after, awaitingAt }) {
      const filter = {
        scope: escapeId(scope),
        ...(awaitingAt !== undefined && { awaitingUntil: { $gt: awaitingAt } }),
        ...(after && {
          createdAt: { $lte: after.createdAt },
          $nor: [{ createdAt: after.createdAt, threadId: { $gte: escapeId(after.threadId) } }],
        }),
      };
      const hint = awaitingAt === undefined ? "threads" : "awaiting";
      const sort = { createdAt: -1, threadId: -1 } as const;
      return recordsOf(await threads.readHeads(filter, { hint, sort, limit }));
    },

    // The two sweeps pass over other formats: one such run must not hold up all the rest.
    async listIdleThreads({ before, now, limit }) {
      const filter = {
        format: FORMAT,
        live: false,
        updatedAt: { $lt: before },
        awaitingUntil: { $not: { $gt: now } },
      } as const;
      return recordsOf(await threads.readHeads(filter, { hint: "idle", limit }));
    },

    async listLapsed({ limit }) {
      const expired = { $lt: [{ $add: ["$renewedAt", "$leaseMs"] }, "$$NOW"] };
      const filter = { format: FORMAT, live: true, $expr: expired } as const;
      const lapsed = await threads.read(filter, { hint: "live", limit });
      // The owner may have died half way through admitting the run.
      const admitted = await Promise.all(lapsed.map((run) => threads.link(run)));
      return recordsOf(lapsed.filter((_, index) => admitted[index]));
    },

    listCancelRequests: (owner) =>
      runs
        .find<{ _id: string; cancelReason: string }>(
          { owner: escapeId(owner), live: true, cancelReason: { $gte: "" } },
          { hint: "live", projection: { cancelReason: 1 } },
        )
        .map(({ _id, cancelReason }) => ({
          key: unescapeId(_id),
          reason: unescapeId(cancelReason),
        }))
        .toArray(),
  } satisfies Partial<Store>;
}
