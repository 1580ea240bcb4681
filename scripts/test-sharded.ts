// Runs the store conformance suite through mongos, on collections that span two shards.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { mongoStore } from "../src/mongodb/index.js";
import { storeConformance } from "../src/testing/conformance/index.js";
import { startShardedCluster } from "./sharded-cluster.js";

const shards = ["left", "right"];
const { client, stop } = await startShardedCluster(shards);
after(async () => {
  await client.close();
  stop();
});

const admin = client.db("admin");
const db = client.db("conformance");
await admin.command({ enableSharding: db.databaseName, primaryShard: "left" });
await mongoStore(db);

// Most of the suite's threads have random hexadecimal ids in one scope, so this halves them.
const middle = { scope: "scope", threadId: "8" };
const collections = await db.collections();
for (const { namespace } of collections) {
  await admin.command({ shardCollection: namespace, key: { scope: 1, threadId: 1 } });
  await admin.command({ split: namespace, middle });
  await admin.command({ moveChunk: namespace, find: middle, to: "right" });
}

storeConformance({
  test,
  async createStore() {
    await Promise.all(collections.map((collection) => collection.deleteMany({})));
    return mongoStore(db);
  },
});

await test("every collection spans both shards", async () => {
  assert.equal(collections.length, 4);
  for (const collection of collections) {
    const stats = await collection.aggregate([{ $collStats: { count: {} } }]).toArray();
    assert.deepEqual(new Set(stats.map(({ shard }) => shard)), new Set(shards));
  }
});
