import { rmSync } from "node:fs";
import { MongoClient } from "mongodb";
import { MongoMemoryReplSet } from "mongodb-memory-server-core";
import { mongodBinary, scratchDirectory } from "../scripts/mongod.js";

/** Starts a throwaway replica set of three members on loopback. */
export async function startReplicaSet() {
  const directories = [1, 2, 3].map(() => scratchDirectory());
  process.once("exit", () => {
    for (const path of directories) rmSync(path, { recursive: true, force: true, maxRetries: 5 });
  });
  const set = await MongoMemoryReplSet.create({
    binary: await mongodBinary(),
    instanceOpts: directories.map((dbPath) => ({ dbPath, launchTimeout: 60_000 })),
    replSet: { count: 3, args: ["--wiredTigerCacheSizeGB", "1"] },
  });
  const uri = set.getUri();
  const client = new MongoClient(uri);
  return {
    uri,
    /** False if no secondary had caught up in time to take over. */
    stepDown: () =>
      client
        .db("admin")
        .command({ replSetStepDown: 3, secondaryCatchUpPeriodSecs: 2 })
        .then(
          () => true,
          () => false,
        ),
    async stop() {
      await client.close();
      await set.stop();
    },
  };
}
