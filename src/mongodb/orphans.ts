import type { Document, ObjectId } from "mongodb";
import { READABLE_FORMATS } from "../../schema/upgrade.js";
import type { Store } from "../store/store.js";
import type { Collections } from "./collections.js";
import { escapeId, type EpochFilter } from "./encoding.js";
import type { TextFilter, Texts } from "./texts.js";
import type { ThreadChains } from "./threads.js";

/** How many documents of a collection one step of the sweep looks at. */
const PAGE = 1000;
const FIRST_ID = "0".repeat(24);
/** An ObjectId counts whole seconds, and the ids of one second are in no order. */
const ID_TICK_MS = 1000;

const thread = { scope: "$scope", threadId: "$threadId", epoch: "$epoch" };

/** A later format may refer to its chunks in ways that this version does not know. */
const isOurs = { $in: ["$format", READABLE_FORMATS] };

interface Group {
  _id: TextFilter;
  isOurs: boolean;
  count: number;
  last: ObjectId;
}

/**
 * Erases what no thread leads to. A document that has its thread goes when that does, so each needs
 * one look, some time after it was written. The sweep follows each collection's ids, which rise
 * with the database's clock, and all instances share its place.
 */
export function orphanMethods(collections: Collections, threads: ThreadChains, texts: Texts) {
  const eraseLateWrites = (found: EpochFilter[]) => threads.eraseLateWrites(found);
  async function eraseUnusedTexts(found: TextFilter[]) {
    for (const text of found) await texts.eraseIfUnused(text);
  }

  const kinds = [
    { name: "journal", index: "entry", page: PAGE, by: thread, erase: eraseLateWrites },
    { name: "calls", index: "call", page: PAGE, by: thread, erase: eraseLateWrites },
    {
      name: "chunks",
      index: "chunk",
      page: PAGE / 20,
      by: { ...thread, holder: "$holder", digest: "$digest" },
      erase: eraseUnusedTexts,
    },
  ] as const;
  type Kind = (typeof kinds)[number];

  async function eraseAmong({ name, by, erase }: Kind, stages: Document[], hint: string) {
    const $group = {
      _id: by,
      isOurs: { $min: isOurs },
      count: { $sum: 1 },
      last: { $max: "$_id" },
    };
    const groups = await collections[name]
      .aggregate<Group>([...stages, { $group }], { hint, batchSize: PAGE + 1 })
      .toArray();
    await erase(groups.filter((group) => group.isOurs).map(({ _id }) => _id));
    return groups;
  }

  async function sweep(kind: Kind, ageMs: number): Promise<boolean> {
    const { sweeps } = collections;
    const place = await sweeps.findOne({ _id: kind.name });
    const writtenBy = { $subtract: ["$$NOW", ageMs + ID_TICK_MS] };
    const stages = [
      { $match: { $expr: { $gt: ["$_id", { $toObjectId: place?.through ?? FIRST_ID }] } } },
      { $sort: { _id: 1 } },
      { $limit: kind.page },
      {
        $match: {
          $expr: {
            $lte: [{ $convert: { input: "$_id", to: "date", onError: "$$NOW" } }, writtenBy],
          },
        },
      },
    ];
    const groups = await eraseAmong(kind, stages, "_id_");
    const through = groups
      .map(({ last }) => last.toHexString())
      .sort()
      .at(-1);
    if (through)
      await sweeps.updateOne({ _id: kind.name }, { $max: { through } }, { upsert: true });
    return groups.reduce((sum, { count }) => sum + count, 0) === kind.page;
  }

  return {
    async eraseOrphans({ scope, threadId }) {
      const $match = {
        scope: escapeId(scope),
        threadId: threadId && escapeId(threadId),
        erased: { $exists: false },
      };
      await Promise.all(kinds.map((kind) => eraseAmong(kind, [{ $match }], kind.index)));
    },

    async sweepOrphans({ ageMs }) {
      // Reading them finishes the deletions that were cut short.
      await threads.read({ erasing: true }, { hint: "erasing", limit: 20 });
      const more = await Promise.all(kinds.map((kind) => sweep(kind, ageMs)));
      return more.includes(true);
    },
  } satisfies Partial<Store>;
}
