import { ConfigurationError, memoryStore } from "ag-ui-actors";
import { expect, test } from "vitest";
import {
  admitted,
  assertErased,
  callOf,
  entryOf,
  firstRun,
  moved,
  runAfter,
} from "../../src/testing/conformance/fixtures.js";

/** Three runs with this input fit, and four do not. */
const input = "x".repeat(50_000);
const smallStore = () => memoryStore({ maxBytes: 350_000 });

async function addThread(store, threadId, { createdAt = 1000, ...changes } = {}) {
  const run = await admitted(store, firstRun({ threadId, createdAt }), { input });
  return store.save(moved(run, "succeeded", changes));
}

const threadIds = async (store) =>
  (await store.listThreads("scope", { limit: 99 })).map(({ threadId }) => threadId).sort();

test("the least recently used thread goes first, and goes whole", async () => {
  const store = smallStore();
  const [a, b] = [await addThread(store, "a"), await addThread(store, "b")];
  await store.append([entryOf(b, 1, 1)]);
  await store.putCalls([callOf(b, "call")]);
  await addThread(store, "c");
  await store.find(a);
  await addThread(store, "d");
  expect(await threadIds(store)).toEqual(["a", "c", "d"]);
  await assertErased(store, b);
});

test("a thread that awaits an answer stays until the answer is overdue", async () => {
  const store = smallStore();
  await addThread(store, "late", { awaitingUntil: 9000 });
  await addThread(store, "soon", { awaitingUntil: 2000 });
  for (const id of ["a", "b", "c"]) await addThread(store, id);
  expect(await threadIds(store)).toEqual(["c", "late", "soon"]);
  await addThread(store, "d", { createdAt: 2000 });
  expect(await threadIds(store)).toEqual(["c", "d", "late"]);
});

test("a thread is not evicted to make room for its own next run", async () => {
  const store = smallStore();
  const a = await addThread(store, "a");
  for (const id of ["b", "c"]) await addThread(store, id);
  await admitted(store, runAfter(a), { input });
  expect(await threadIds(store)).toEqual(["a", "c"]);
});

test("a store full of live runs refuses new ones, names its bound, and lets them finish", async () => {
  const store = smallStore();
  const live = await Promise.all([1, 2, 3].map(() => admitted(store, firstRun(), { input })));
  await expect(store.admit(firstRun(), { input })).rejects.toMatchObject({
    code: "store_unavailable",
    message: expect.stringContaining("maxBytes of 350000"),
  });
  expect(await store.admit(live[0], { input })).toBe(true);
  await store.save(moved(live[0], "succeeded"), { output: input });
  await admitted(store, firstRun(), { input });
  expect(await store.find(live[0])).toBeUndefined();
  expect(await store.find(live[1])).toEqual(live[1]);
});

test("a run that could never fit evicts nothing", async () => {
  const store = smallStore();
  await addThread(store, "a");
  await expect(store.admit(firstRun(), { input: input.repeat(4) })).rejects.toThrow(/maxBytes/);
  expect(await threadIds(store)).toEqual(["a"]);
});

test.each([
  ["output", (store, run) => store.save(moved(run, "started"), { output: input })],
  ["journal", (store, run) => store.append([entryOf(run, 1, 1, input)])],
  ["calls", (store, run) => store.putCalls([callOf(run, "call", { arguments: input })])],
])("a run's %s counts towards the bound until its thread is deleted", async (_, write) => {
  const store = smallStore();
  const run = await admitted(store, firstRun(), { input: input.repeat(2) });
  await write(store, run);
  await expect(store.admit(firstRun(), { input })).rejects.toThrow(/maxBytes/);
  await store.deleteThread(run);
  expect(await store.admit(firstRun(), { input: input.repeat(3) })).toBe(true);
});

test.each([0, -1, NaN, "1000"])("a maxBytes of %o is refused", (maxBytes) => {
  expect(() => memoryStore({ maxBytes })).toThrow(ConfigurationError);
});
