import type { Collection, CollectionOptions, Db, Document, IndexDescription } from "mongodb";

const collation = { locale: "simple" };
const INDEX_NOT_FOUND = 27;

/** Where each method that the store uses takes its options. */
const optionsAt: Record<string | symbol, number | undefined> = {
  aggregate: 1,
  deleteMany: 1,
  deleteOne: 1,
  find: 1,
  findOne: 1,
  findOneAndUpdate: 2,
  updateMany: 2,
  updateOne: 2,
};

/** Whether the host made a collection with a default collation, under which `a` may equal `A`. */
export async function hasCollation(db: Db, name: string, settings: CollectionOptions) {
  const [found] = await db.listCollections({ name }, { ...settings, nameOnly: false }).toArray();
  return found?.options?.collation !== undefined;
}

/**
 * Makes such a collection compare ids exactly. A default cannot be removed, so each index gets a
 * twin that overrides it, and each operation overrides it too and names the twin.
 */
export async function withoutCollation<T extends Document>(
  collection: Collection<T>,
  indexes: IndexDescription[],
): Promise<Collection<T>> {
  const twinOf = (hint: unknown) => `exact_${typeof hint === "string" ? hint : "_id_"}`;
  await collection.createIndexes(
    [...indexes, { name: "_id_", key: { _id: 1, scope: 1 } }].map((index) => ({
      ...index,
      name: twinOf(index.name),
      collation,
    })),
  );
  // An inexact unique index would make two scopes' threads compete for one slot.
  for (const { name } of indexes) {
    await collection.dropIndex(name!).catch((error: { code?: unknown }) => {
      if (error.code !== INDEX_NOT_FOUND) throw error;
    });
  }

  const exact = (options: { hint?: unknown }) => ({
    ...options,
    collation,
    hint: twinOf(options.hint),
  });
  const exactWrite = (write: { updateOne?: object }) =>
    write.updateOne ? { updateOne: exact(write.updateOne) } : write;

  return new Proxy(collection, {
    get(target, name) {
      const member: unknown = Reflect.get(target, name);
      if (typeof member !== "function") return member;
      return (...args: object[]) => {
        const at = optionsAt[name];
        if (at !== undefined) args[at] = exact(args[at]!);
        if (name === "bulkWrite") args[0] = (args[0] as object[]).map(exactWrite);
        return Reflect.apply(member, target, args) as unknown;
      };
    },
  });
}
