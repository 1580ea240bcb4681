import { MongoMemoryReplSet } from "mongodb-memory-server-core";
import { tsImport } from "tsx/esm/api";
import { requireFromLibrary } from "./library.mjs";

/** What mongod has spent so far, and what one database holds, uncompressed and without indexes. */
async function usageOf(db) {
  const { extra_info: time, network, metrics } = await db.admin().serverStatus();
  const { inserted, updated, deleted } = metrics.document;
  return {
    mongodCpu: Number(time.user_time_us) + Number(time.system_time_us),
    commands: network.numRequests,
    writes: inserted + updated + deleted,
    received: network.bytesIn,
    stored: (await db.stats()).dataSize,
  };
}

/** A throwaway replica set of one member, on loopback and on disk. Mastra's fencing needs a set. */
export async function startMongod() {
  const { mongodBinary } = await tsImport("../../scripts/mongod.ts", import.meta.url);
  const set = await MongoMemoryReplSet.create({
    binary: await mongodBinary(),
    instanceOpts: [{ launchTimeout: 60_000 }],
    replSet: { count: 1, storageEngine: "wiredTiger", args: ["--wiredTigerCacheSizeGB", "2"] },
  });
  const uri = set.getUri();
  const client = await requireFromLibrary("mongodb").MongoClient.connect(uri);
  let databases = 0;

  return {
    version: (await client.db().admin().buildInfo()).version,
    newDatabase() {
      const db = client.db(`bench${++databases}`);
      return { uri, name: db.databaseName, db, usage: () => usageOf(db) };
    },
    async stop() {
      await client.close();
      await set.stop();
    },
  };
}
