import type { Db, Document, FindOneAndUpdateOptions } from "mongodb";
import { host } from "../test/cluster/support/host.js";

/** Lets a save replace a run whatever has become of it, for the checker to notice. */
function withoutRevisionCheck(db: Db): Db {
  const open = db.collection.bind(db);
  return Object.assign(db, {
    collection(...args: Parameters<typeof open>) {
      const collection = open(...args);
      const save = collection.findOneAndUpdate.bind(collection);
      return Object.assign(collection, {
        findOneAndUpdate: (
          { revision: _revision, live: _live, ...identity }: Document,
          update: Document,
          options: FindOneAndUpdateOptions,
        ) => save(identity, update, options),
      });
    },
  });
}

host(process.argv.includes("--without-revision-check") ? withoutRevisionCheck : undefined);
