import { ConfigurationError } from "ag-ui-actors";
import { mongoStore } from "ag-ui-actors/mongodb";
import { expect, test } from "vitest";
import * as schemas from "../../schema/mongodb.js";
import {
  admitted,
  callOf,
  ended,
  entryOf,
  firstRun,
  moved,
  runAfter,
} from "../../src/testing/conformance/fixtures.js";
import { freshDb } from "../support/mongo.js";

const long = "x".repeat(600_000);

test("every stored document fits its published schema, under the chosen prefix", async () => {
  const db = freshDb();
  const store = await mongoStore(db, { prefix: "chat." });
  const first = await ended(store, firstRun(), "interrupted", { awaitingUntil: 5 });
  const run = await admitted(store, runAfter(first), { input: long });
  await store.requestCancel(run, "stop");
  await store.append([entryOf(run, 1, 1)]);
  await store.putCalls([callOf(run, "call")]);
  await store.sweepOrphans({ ageMs: -5000 });

  for (const [name, schema] of Object.entries({
    runs: schemas.runDocumentSchema,
    journal: schemas.journalDocumentSchema,
    calls: schemas.callDocumentSchema,
    chunks: schemas.chunkDocumentSchema,
    sweeps: schemas.sweepDocumentSchema,
  })) {
    const documents = await db.collection(`chat.${name}`).find().toArray();
    expect(documents).not.toEqual([]);
    for (const document of documents) expect(schema.safeParse(document).error).toBeUndefined();
  }
});

test("a second store on the same database sees the first one's runs", async () => {
  const db = freshDb();
  const [one, other] = await Promise.all([mongoStore(db), mongoStore(db)]);
  const run = await admitted(one);
  expect(await other.find(run)).toEqual(run);
});

test("a refused admission and a save of a missing run leave no chunks", async () => {
  const db = freshDb();
  const store = await mongoStore(db);
  const run = await admitted(store);
  expect(await store.admit(firstRun({ threadId: run.threadId }), { input: long })).toBe(false);
  await expect(store.save(moved(firstRun(), "failed"), { output: long })).rejects.toThrow(
    "No such run",
  );
  expect(await db.collection("agui_chunks").countDocuments()).toBe(0);
});

test("another format, or a damaged record, is a clear error", async () => {
  const db = freshDb();
  const store = await mongoStore(db);
  const [newer, damaged] = [await ended(store), await admitted(store)];
  const runs = db.collection("agui_runs");
  await runs.updateOne({ _id: newer.key }, { $set: { format: 99 } });
  await runs.updateOne(
    { _id: damaged.key },
    { $set: { record: JSON.stringify({ ...damaged, turn: "1" }) } },
  );

  await expect(store.listRuns(damaged, { limit: 9 })).rejects.toThrow(/stored record is invalid/);
  await expect(store.find(newer)).rejects.toThrow(/has format 99/);
  await expect(store.find(damaged)).rejects.toThrow(/stored record is invalid.*turn/s);
  expect(await store.listIdleThreads({ before: 9000, now: 9000, limit: 9 })).toEqual([]);
});

test("a client in place of a database, or a bad prefix, is refused", async () => {
  const db = freshDb();
  await expect(mongoStore(db.client)).rejects.toThrow(ConfigurationError);
  await expect(mongoStore(db, { prefix: "a$" })).rejects.toThrow(/prefix/);
  await expect(mongoStore(db, { prefx: "a" })).rejects.toThrow(/no option "prefx"/);
});
