import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { mongoStore } from "ag-ui-actors/mongodb";
import { BSON, MongoClient } from "mongodb";
import { expect, onTestFinished, test } from "vitest";
import {
  admitted,
  callOf,
  ended,
  entryOf,
  firstRun,
  moved,
  times,
} from "../../src/testing/conformance/fixtures.js";
import { mongoProxy } from "../cluster/support/mongo-proxy.js";
import { gate, testRuntime } from "../support/app.js";
import { freshDb, mongoUri } from "../support/mongo.js";

/** UTF-8 cannot carry it, so it is kept in a chunk like a long text. */
const spilled = "secret \ud800";
const long = (letter) => letter.repeat(600_000);
/** Takes in what was written just now. */
const everything = { ageMs: -5000 };

async function storeBehind(db, intercept) {
  const client = new MongoClient(await mongoProxy(mongoUri(), intercept));
  onTestFinished(() => client.close());
  return mongoStore(client.db(db.databaseName));
}

async function countOf(db, filter = {}) {
  const counts = ["runs", "journal", "calls", "chunks"].map((name) =>
    db.collection(`agui_${name}`).countDocuments(filter),
  );
  return (await Promise.all(counts)).reduce((sum, count) => sum + count);
}

/** Under one thread id: late writes to a deleted thread, and the chunks of a run that never got in. */
async function withOrphans() {
  const db = freshDb();
  const store = await mongoStore(db);
  const old = await ended(store, firstRun({ threadId: "t" }));
  await store.deleteThread(old);
  await store.append([entryOf(old, 1, 1, spilled)]);
  await store.putCalls([callOf(old, "call", { stage: 3, arguments: long("a") })]);
  const dying = await storeBehind(db, ({ name, collection, drop, forward }) =>
    name === "update" && collection === "agui_runs" ? drop() : forward(),
  );
  await expect(dying.admit(firstRun({ threadId: "t" }), { input: spilled })).rejects.toThrow(
    /connection/,
  );
  expect(await countOf(db)).toBe(6);
  return { db, store };
}

test("a runtime with no option but its lease erases orphans, and deletions that were cut short", async () => {
  const { db, store } = await withOrphans();
  const halfDeleted = await ended(store);
  await db.collection("agui_runs").updateOne({ _id: halfDeleted.key }, { $set: { erasing: true } });
  const { logs } = testRuntime({ store, leaseMs: 100 });
  await expect.poll(() => countOf(db), { timeout: 15_000 }).toBe(0);
  expect(logs).toEqual([]);
});

test.each([
  [
    "deleteThread",
    (runtime) =>
      runtime
        .deleteThread({ scope: "scope", threadId: "t" })
        .catch(({ status }) => expect(status).toBe(404)),
  ],
  ["deleteScope", (runtime) => runtime.deleteScope("scope")],
])("%s reaches orphans, with or without a thread", async (_, erase) => {
  for (const hasThread of [false, true]) {
    const { db, store } = await withOrphans();
    if (hasThread) await ended(store, firstRun({ threadId: "t" }));
    await erase(testRuntime({ store }).runtime);
    expect(await countOf(db)).toBe(0);
  }
});

test("the sweep erases superseded chunks, and keeps those in use and those that are new", async () => {
  const db = freshDb();
  const store = await mongoStore(db);
  let run = await admitted(store, firstRun(), { input: spilled });
  for (const result of [long("a"), long("b")]) {
    run = await store.save(moved(run, "started", { outcome: { result } }));
  }
  const calls = [0, 3].map((stage) => callOf(run, "call", { stage, arguments: long("c") }));
  for (const call of calls) await store.putCalls([call]);
  await store.append([entryOf(run, 1, 1, spilled)]);

  const before = await countOf(db);
  await store.sweepOrphans({ ageMs: 60_000 });
  expect(await countOf(db)).toBe(before);
  await store.sweepOrphans(everything);
  expect(await countOf(db)).toBe(before - 4);
  expect(await store.find(run)).toEqual(run);
  expect(await store.findCalls(run, ["call"])).toEqual([calls[1]]);
  expect(await store.readJournal(run, 0)).toEqual([entryOf(run, 1, 1, spilled)]);
  expect(await store.readTurns(run, 1, 1, ["input"])).toEqual([{ turn: 1, input: spilled }]);
});

test.each(["before", "after"])(
  "an admission keeps its input when a sweep erases %s it lands",
  async (when) => {
    const db = freshDb();
    const [inserting, mayInsert] = [gate(), gate()];
    const slow = await storeBehind(db, async ({ name, collection, forward }) => {
      if (name === "update" && collection === "agui_runs") await (inserting.open(), mayInsert);
      return forward();
    });
    const run = firstRun();
    const admission = slow.admit(run, { input: spilled });
    const sweeper = await storeBehind(db, async ({ name, forward }) => {
      if (name === "delete" && when === "after") await (mayInsert.open(), admission);
      return forward();
    });
    await inserting;
    await sweeper.sweepOrphans(everything);
    expect(await countOf(db)).toBe(when === "before" ? 0 : 2);
    mayInsert.open();
    expect(await admission).toBe(true);
    expect(await sweeper.readTurns(run, 1, 1, ["input"])).toEqual([{ turn: 1, input: spilled }]);
  },
);

test("the sweep works through a backlog, and no instance looks at a document again", async () => {
  const db = freshDb();
  const [store, other] = [await mongoStore(db), await mongoStore(db)];
  const [run, gone] = [await admitted(store), firstRun()];
  await store.append(times(1500, (index) => entryOf(run, index + 1, index + 1)));
  await store.append([entryOf(gone, 1, 1)]);
  expect([await store.sweepOrphans(everything), await store.sweepOrphans(everything)]).toEqual([
    true,
    false,
  ]);
  expect(await countOf(db)).toBe(1501);

  await db.setProfilingLevel("all");
  await other.sweepOrphans(everything);
  await db.setProfilingLevel("off");
  const queries = await db.collection("system.profile").find().toArray();
  expect(
    Math.max(
      ...queries.flatMap(({ keysExamined = 0, docsExamined = 0 }) => [keysExamined, docsExamined]),
    ),
  ).toBeLessThan(3);
});

test("the sweep takes nothing from a database of format 1", async () => {
  const file = readFileSync(new URL("../formats/format-1.json.gz", import.meta.url));
  const { collections } = BSON.EJSON.parse(gunzipSync(file).toString(), { relaxed: false });
  const db = freshDb();
  for (const name in collections) await db.collection(name).insertMany(collections[name]);
  const before = await countOf(db);
  await (await mongoStore(db)).sweepOrphans(everything);
  expect(await db.collection("agui_sweeps").countDocuments()).toBe(3);
  expect(await countOf(db)).toBe(before);
});
