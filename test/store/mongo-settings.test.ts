import { mongoStore } from "ag-ui-actors/mongodb";
import { storeConformance } from "ag-ui-actors/testing";
import { MongoClient } from "mongodb";
import { afterAll, describe, expect, test } from "vitest";
import { admitted, ended, firstRun, times } from "../../src/testing/conformance/fixtures.js";
import { freshDb, mongoUri } from "../support/mongo.js";

const client = new MongoClient(mongoUri(), {
  raw: true,
  promoteValues: false,
  promoteLongs: false,
  fieldsAsRaw: { interruptIds: true },
  pkFactory: { createPk: () => "always the same" },
});
afterAll(() => client.close());

async function caseBlindDb() {
  const db = freshDb();
  const collation = { locale: "en", strength: 1 };
  for (const name of ["runs", "journal", "calls", "chunks"]) {
    await db.createCollection(`agui_${name}`, { collation });
  }
  return db;
}

describe("under the host's BSON options, in collections that ignore case", () => {
  storeConformance({
    test: (name, check) =>
      /awkward|any key|^deletion: (erases|keeps an)|several runs/.test(name) && test(name, check),
    createStore: async () => mongoStore(client.db((await caseBlindDb()).databaseName)),
  });
});

test("an index that ignores case is replaced, and no query scans", async () => {
  const db = await caseBlindDb();
  const key = { scope: 1, threadId: 1, turn: 1 };
  await db.collection("agui_runs").createIndex(key, { name: "turn", unique: true });
  await mongoStore(db);
  const store = await mongoStore(db);
  await Promise.all(times(20, () => admitted(store)));

  await db.setProfilingLevel("all");
  for (const scope of ["alice", "ALICE"]) {
    const run = await ended(store, firstRun({ scope, threadId: "t" }));
    expect(await store.find(run)).toEqual(run);
  }
  await db.setProfilingLevel("off");
  expect(
    await db
      .collection("system.profile")
      .find({ keysExamined: { $gt: 3 } })
      .toArray(),
  ).toEqual([]);
});
