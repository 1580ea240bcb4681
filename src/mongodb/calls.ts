import type { Collection } from "mongodb";
import { callRecordSchema, callStage, FORMAT, type CallRecord } from "../../schema/documents.js";
import type { CallDocument } from "../../schema/mongodb.js";
import { upgradeCall } from "../../schema/upgrade.js";
import { merged } from "../merged.js";
import type { Store } from "../store/store.js";
import { checkFormat, epochFilter, escapeId, parseRecord, unescapeId } from "./encoding.js";
import { GroupCommit } from "./group-commit.js";
import type { Texts } from "./texts.js";

export function callMethods(calls: Collection<CallDocument>, texts: Texts) {
  const writes = new GroupCommit(calls);

  async function put(call: CallRecord): Promise<void> {
    const { stage, updatedAt } = call;
    const thread = epochFilter(call);
    const filter = merged(thread, { toolCallId: escapeId(call.toolCallId), stage: { $lt: stage } });
    const record = await texts.store(JSON.stringify(call), thread);
    const update = { $set: { format: FORMAT, stage, updatedAt, record } } as const;
    const write = (upsert: boolean) =>
      writes.write({ updateOne: { filter, update, upsert, hint: "call" } });
    // A duplicate is a call that is as far on, or else a lower one that was inserted just now.
    if ((await write(true)) === "duplicate") await write(false);
  }

  async function callOf(document: CallDocument): Promise<CallRecord> {
    checkFormat(document);
    return parseRecord(callRecordSchema, upgradeCall, await texts.load(document.record, document));
  }

  return {
    async putCalls(records) {
      await Promise.all(records.map(put));
    },

    async findCalls(thread, toolCallIds) {
      if (toolCallIds.length === 0) return [];
      const filter = { ...epochFilter(thread), toolCallId: { $in: toolCallIds.map(escapeId) } };
      return Promise.all((await calls.find(filter, { hint: "call" }).toArray()).map(callOf));
    },

    listCallIds: (thread) =>
      calls
        .find(epochFilter(thread), { hint: "call", projection: { _id: 0, toolCallId: 1 } })
        .map(({ toolCallId }) => unescapeId(toolCallId))
        .toArray(),

    async listUnknownCalls(scope, { limit }) {
      if (limit === 0) return [];
      const found = calls.find(
        { scope: escapeId(scope), stage: callStage.unknown },
        { hint: "unknown", sort: { updatedAt: 1 }, limit },
      );
      return Promise.all((await found.toArray()).map(callOf));
    },
  } satisfies Partial<Store>;
}
