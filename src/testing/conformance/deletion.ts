import assert from "node:assert/strict";
import { callStage } from "../../../schema/documents.js";
import { NotFoundError } from "../../errors.js";
import type { Store } from "../../store/store.js";
import {
  admitted,
  assertErased,
  callOf,
  ended,
  entryOf,
  firstRun,
  INPUT,
  moved,
  runAfter,
  times,
  type Checks,
} from "./fixtures.js";

async function usedThread(store: Store, run = firstRun()) {
  const first = await ended(store, run);
  const latest = await ended(store, runAfter(first));
  await store.append([entryOf(first, 1, 1), entryOf(latest, 1, 1)]);
  await store.putCalls([callOf(first, "call", { stage: callStage.resolved })]);
  return { first, latest };
}

async function assertWhole(
  store: Store,
  { first, latest }: Awaited<ReturnType<typeof usedThread>>,
) {
  assert.deepEqual(await store.listRuns(first, { limit: 9, beforeTurn: 3 }), [latest, first]);
  assert.deepEqual(await store.readJournal(first, 0), [entryOf(first, 1, 1)]);
  assert.deepEqual(await store.listCallIds(first), ["call"]);
}

const unknown = { stage: callStage.unknown };
const content = { arguments: "{}", parentMessageId: "m", memo: 1, result: { content: "text" } };
const unknownCalls = (store: Store) => store.listUnknownCalls("scope", { limit: 9 });

export const deletion: Checks = {
  async "erases one thread's runs, journal and calls, and answers a repeat as before"(store) {
    const { first, latest } = await usedThread(store);
    const other = await usedThread(store);
    assert.equal(await store.deleteThread(latest), true);
    await assertErased(store, first);
    await assertErased(store, latest);
    assert.equal(await store.find(first), undefined);
    assert.deepEqual(await store.listThreads("scope", { limit: 9 }), [other.latest]);
    assert.equal(await store.deleteThread(latest), true);
    await assertWhole(store, other);
  },

  async "keeps an unknown call, without its content, until it is resolved"(store) {
    const run = await ended(store);
    await store.putCalls([callOf(run, "paid", { ...unknown, ...content }), callOf(run, "other")]);
    await store.deleteThread(run);
    await store.putCalls([callOf(run, "paid", { ...unknown, ...content })]);
    await store.deleteThread(run);
    await store.eraseOrphans(run);
    await store.sweepOrphans({ ageMs: 0 });
    assert.deepEqual(await unknownCalls(store), [callOf(run, "paid", unknown)]);
    assert.deepEqual(await store.listCallIds(run), ["paid"]);

    await store.putCalls([callOf(run, "paid", { stage: callStage.resolved, ...content })]);
    await assertErased(store, run);
    await store.putCalls([callOf(run, "paid", { ...unknown, ...content })]);
    assert.deepEqual(await unknownCalls(store), []);
  },

  async "finds an unknown call by id in a thread and in its deleted namesake"(store) {
    const old = await ended(store);
    const calls = [callOf(old, "paid", { ...unknown, updatedAt: 1 })];
    await store.putCalls([...calls, callOf(old, "other", unknown)]);
    await store.deleteThread(old);
    const again = await ended(store, firstRun({ threadId: old.threadId }));
    calls.push(callOf(again, "paid", { ...unknown, ...content }));
    await store.putCalls([calls[1]!, callOf(await ended(store), "paid", unknown)]);
    const only = { threadId: old.threadId, toolCallId: "paid" };
    assert.deepEqual(await store.listUnknownCalls("scope", { limit: 9, only }), calls);
  },

  async "erases the late writes of a thread id or a scope, and nothing that has a thread"(store) {
    for (const whole of [false, true]) {
      const { latest } = await usedThread(store);
      const { scope, threadId } = latest;
      await store.deleteThread(latest);
      const again = await usedThread(store, firstRun({ threadId }));
      await store.append([entryOf(latest, 1, 1)]);
      await store.putCalls([callOf(latest, "late")]);
      await store.eraseOrphans(whole ? { scope } : { scope, threadId });
      await assertErased(store, latest);
      await assertWhole(store, again);
    }
  },

  async "changes nothing if a later run was admitted"(store) {
    const thread = await usedThread(store);
    assert.equal(await store.deleteThread(thread.first), false);
    await assertWhole(store, thread);
    await admitted(store, runAfter(thread.latest));
  },

  async "lets no late write bring a thread back"(store) {
    const run = await admitted(store);
    await store.requestCancel(run, "deleted");
    await store.deleteThread(run);
    assert.deepEqual(await store.listCancelRequests(run.owner), []);
    assert.equal(await store.admit(runAfter(run), INPUT), false);
    await assert.rejects(store.save(moved(run, "succeeded")), NotFoundError);
    assert.deepEqual(await store.renew([run]), [run.key]);
    await store.requestCancel(run, "late");
    await store.append([entryOf(run, 1, 1)]);
    await store.putCalls([callOf(run, "late")]);
    assert.equal(await store.find(run), undefined);
    assert.deepEqual(await store.listThreads("scope", { limit: 9 }), []);

    assert.equal(await store.deleteThread(run), true);
    await assertErased(store, run);
  },

  async "keeps a new thread apart from a deleted one of the same id"(store) {
    const old = await usedThread(store);
    await store.deleteThread(old.latest);
    const again = await usedThread(store, firstRun({ threadId: old.first.threadId }));
    await store.putCalls([callOf(old.first, "late")]);
    assert.equal(await store.admit(runAfter(old.latest), INPUT), false);
    assert.deepEqual(await store.listCallIds(again.first), ["call"]);
    assert.equal(await store.deleteThread(old.latest), true);
    await assertWhole(store, again);
    assert.deepEqual(await store.find(old.first), again.latest);
  },

  async "lets either the deletion or the next run win a race, never both"(store) {
    const threads = await Promise.all(times(24, () => usedThread(store)));
    for (const [index, thread] of threads.entries()) {
      // Reads of varying number give one side or the other a head start.
      const afterReads = async (count: number) => {
        for (let done = 0; done < count; done++) await store.find(thread.first);
      };
      const next = runAfter(thread.latest);
      const [deleted, accepted] = await Promise.all([
        afterReads(2 - (index % 6)).then(() => store.deleteThread(thread.latest)),
        afterReads((index % 6) - 2).then(() => store.admit(next, INPUT)),
      ]);
      assert.notEqual(deleted, accepted);
      assert.deepEqual(await store.find(next), accepted ? next : undefined);
      await (deleted ? assertErased(store, thread.first) : assertWhole(store, thread));
    }
  },
};
