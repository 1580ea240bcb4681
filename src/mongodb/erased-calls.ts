import type { Collection } from "mongodb";
import { callStage, FORMAT } from "../../schema/documents.js";
import type { CallDocument } from "../../schema/mongodb.js";
import { withoutContent } from "../store/records.js";
import type { EpochFilter } from "./encoding.js";
import { listedCall } from "./records.js";
import type { Texts } from "./texts.js";

/** Strips a thread's unknown calls of their content, and marks them to outlive it. */
export async function setAsideUnknownCalls(
  calls: Collection<CallDocument>,
  texts: Texts,
  thread: EpochFilter,
): Promise<void> {
  const unknown = { ...thread, stage: callStage.unknown, erased: { $exists: false } };
  for (const call of await calls.find(unknown, { hint: "call" }).toArray()) {
    const record = JSON.stringify(withoutContent(await listedCall(texts, call)));
    await calls.updateOne(
      // The tool's result may have come since the read.
      { ...unknown, toolCallId: call.toolCallId },
      { $set: { format: FORMAT, erased: true, record } },
      { hint: "call" },
    );
  }
}
