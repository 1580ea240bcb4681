import type { Collection } from "mongodb";
import { FORMAT, type RunRecord } from "../../schema/documents.js";
import type { RunDocument } from "../../schema/mongodb.js";
import { runCodec } from "../store/records.js";
import { assertAlreadySaved } from "../store/shared.js";
import { isLive, type Store } from "../store/store.js";
import { checkFormat, epochFilter, escapeId, runFilter, unescapeId } from "./encoding.js";
import type { Texts } from "./texts.js";
import type { ThreadChains } from "./threads.js";

/** The members that change with a record's revision. */
const stateOf = (record: RunRecord) => ({
  format: FORMAT as typeof FORMAT,
  revision: record.revision,
  writeId: escapeId(record.writeId),
  status: record.status,
  live: isLive(record),
  updatedAt: record.updatedAt,
  awaitingUntil: record.awaitingUntil,
  interruptIds: record.interrupts.map(({ interrupt }) => escapeId(interrupt.id)),
});

export function runWrites(runs: Collection<RunDocument>, threads: ThreadChains, texts: Texts) {
  const readVersion = (filter: ReturnType<typeof runFilter>) =>
    runs.findOne<Pick<RunDocument, "format" | "digest" | "revision" | "writeId">>(filter, {
      hint: "_id_",
      projection: { format: 1, digest: 1, revision: 1, writeId: 1 },
    });

  return {
    async admit(record, { input, inputState }) {
      const filter = runFilter(record);
      const thread = epochFilter(record);
      const write = texts.startWrite(thread, filter._id);
      const run = {
        epoch: thread.epoch,
        runId: escapeId(record.runId),
        turn: record.turn,
        digest: escapeId(record.digest),
        owner: escapeId(record.owner),
        createdAt: record.createdAt,
        leaseMs: record.leaseMs,
        head: true,
        ...stateOf(record),
        record: await write.store(runCodec.write(record)),
        input: await write.store(input),
        inputState: inputState && (await write.store(inputState)),
      } as const;

      // An upsert, unlike an insert, can read the database's clock, and a repeat of it matches.
      const update = { $setOnInsert: run, $currentDate: { renewedAt: true } } as const;
      const outcome = await threads.writes.write({
        updateOne: { filter, update, upsert: true, hint: "_id_" },
      });
      // The duplicate may be an earlier attempt at this very admission, landing at the same moment.
      const inserted = outcome !== "duplicate" || (await readVersion(filter)) !== null;
      if (inserted && (await threads.link({ ...thread, _id: filter._id, turn: run.turn }))) {
        await write.confirm();
        return true;
      }
      await write.discard();
      return false;
    },

    async save(record, { output, outputState, outputMemory } = {}) {
      const filter = runFilter(record);
      const thread = epochFilter(record);
      const next = { ...record, revision: record.revision + 1 };
      const json = runCodec.write(next);
      const write = texts.startWrite(thread, filter._id);
      const state = {
        ...stateOf(next),
        record: await write.store(json),
        output: output && (await write.store(output)),
        outputState: outputState && (await write.store(outputState)),
        outputMemory: outputMemory && (await write.store(outputMemory)),
      };

      const saved = await runs.findOneAndUpdate(
        { ...filter, digest: escapeId(record.digest), revision: record.revision, live: true },
        { $set: state, $unset: state.awaitingUntil === undefined ? { awaitingUntil: 1 } : {} },
        { hint: { _id: 1 }, projection: { _id: 1 } },
      );
      if (!saved) {
        const stored = await readVersion(filter);
        if (stored) checkFormat(stored);
        else await write.discard();
        assertAlreadySaved(
          record,
          stored && {
            digest: unescapeId(stored.digest),
            revision: stored.revision,
            writeId: unescapeId(stored.writeId),
          },
        );
      }
      await write.confirm();
      return JSON.parse(json) as RunRecord;
    },

    // They are kept on the first run, so they cannot outlive the thread.
    async putDetails(thread, { title, metadata }) {
      const filter = runFilter({ ...thread, key: thread.epoch });
      const { matchedCount } = await runs.updateOne(
        filter,
        { $set: { title, metadata } },
        { hint: "_id_" },
      );
      return matchedCount === 1;
    },

    deleteThread: (latest) => threads.delete(latest),

    async renew(refs) {
      if (refs.length === 0) return [];
      const filter = { _id: { $in: refs.map(({ key }) => escapeId(key)) }, live: true };
      const update = { $currentDate: { renewedAt: true } } as const;
      const { matchedCount } = await runs.updateMany(filter, update, { hint: "_id_" });
      if (matchedCount === refs.length) return [];

      const found = await runs.find(filter, { hint: "_id_", projection: { _id: 1 } }).toArray();
      const live = new Set(found.map(({ _id }) => unescapeId(_id)));
      return refs.map(({ key }) => key).filter((key) => !live.has(key));
    },

    async requestCancel(run, reason) {
      await runs.updateOne(
        { ...runFilter(run), live: true, cancelReason: { $exists: false } },
        { $set: { cancelReason: escapeId(reason) } },
        { hint: "_id_" },
      );
    },
  } satisfies Partial<Store>;
}
