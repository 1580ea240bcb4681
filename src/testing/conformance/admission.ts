import assert from "node:assert/strict";
import {
  admitted,
  ended,
  firstRun,
  INPUT,
  interruptOf,
  moved,
  runAfter,
  times,
  type Checks,
} from "./fixtures.js";

export const admission: Checks = {
  async "stores the record and its input"(store) {
    const run = await admitted(store);
    assert.deepEqual(await store.find(run, { runId: run.runId }), run);
    const [turn] = await store.readTurns(run, 1, 1, ["input", "output"]);
    assert.deepEqual(
      [await store.find(run), turn?.input, turn?.output],
      [run, INPUT.input, undefined],
    );
  },

  async "refuses a run id that the thread has, and changes nothing"(store) {
    const first = await ended(store);
    assert.equal(await store.admit(runAfter(first, { runId: first.runId }), INPUT), false);
    assert.deepEqual(await store.listRuns(first, { limit: 9 }), [first]);
    assert.deepEqual(await store.listThreads(first.scope, { limit: 9 }), [first]);
  },

  async "refuses a turn that is taken"(store) {
    const first = await ended(store);
    const second = await admitted(store, runAfter(first));
    assert.equal(await store.admit(firstRun({ threadId: first.threadId }), INPUT), false);
    assert.equal(await store.admit(runAfter(first), INPUT), false);
    assert.deepEqual(await store.listRuns(first, { limit: 9 }), [second, first]);
  },

  async "refuses a turn that follows none in its epoch"(store) {
    const first = await ended(store);
    assert.equal(await store.admit(runAfter(first, { turn: 3 }), INPUT), false);
    assert.equal(await store.admit(runAfter(first, { epoch: "another" }), INPUT), false);
    assert.equal(await store.admit(runAfter(firstRun()), INPUT), false);
    assert.deepEqual(await store.listRuns(first, { limit: 9 }), [first]);
    assert.deepEqual(await store.listThreads(first.scope, { limit: 9 }), [first]);
  },

  async "answers a repeat as before, and does not undo what followed"(store) {
    const first = firstRun();
    const firstEnded = await ended(store, first);
    const second = runAfter(first);
    const secondEnded = await ended(store, second);
    const third = await admitted(store, runAfter(second));
    for (const run of [first, second, third]) assert.equal(await store.admit(run, INPUT), true);
    assert.deepEqual(await store.listRuns(first, { limit: 9 }), [third, secondEnded, firstEnded]);
    assert.deepEqual(await store.listThreads(first.scope, { limit: 9 }), [third]);
  },

  async "answers true to every copy of one admission that races itself"(store) {
    const run = runAfter(await ended(store));
    const answers = await Promise.all(times(10, () => store.admit(run, INPUT)));
    assert.deepEqual(
      answers,
      times(10, () => true),
    );
    assert.equal((await store.listRuns(run, { limit: 9 })).length, 2);
  },

  async "lets exactly one of many identical requests in"(store) {
    const rivals = times(30, () => firstRun({ threadId: "thread", runId: "run" }));
    const answers = await Promise.all(rivals.map((run) => store.admit(run, INPUT)));
    const winners = rivals.filter((_, index) => answers[index]);
    assert.equal(winners.length, 1);
    assert.deepEqual(await store.listRuns(rivals[0]!, { limit: 99 }), winners);
  },

  async "records exactly one of many racing decisions on an interrupt"(store) {
    const asked = await ended(store, firstRun(), "interrupted", { interrupts: [interruptOf("i")] });
    const rivals = times(20, (index) =>
      runAfter(asked, { interrupts: [interruptOf("i", index % 2 ? "approved" : "denied")] }),
    );
    const answers = await Promise.all(rivals.map((run) => store.admit(run, INPUT)));
    const winners = rivals.filter((_, index) => answers[index]);
    assert.equal(winners.length, 1);
    assert.deepEqual(await store.find(asked, { interruptId: "i" }), winners[0]);
    assert.deepEqual(await store.find(asked, { runId: asked.runId }), asked);
  },

  async "gives each of many simultaneous callers its own answer"(store) {
    const taken = await ended(store);
    const open = await Promise.all(times(5, () => ended(store)));
    const attempts = open.flatMap((previous) => [
      { run: firstRun(), expected: true },
      { run: firstRun({ threadId: taken.threadId }), expected: false },
      { run: runAfter(previous), expected: true },
      { run: runAfter(firstRun()), expected: false },
    ]);
    assert.deepEqual(
      await Promise.all(attempts.map(({ run }) => store.admit(run, INPUT))),
      attempts.map(({ expected }) => expected),
    );
  },

  async "shares no object with its callers"(store) {
    const run = firstRun();
    const original = structuredClone(run);
    await admitted(store, run);
    run.snapshot.context.runId = "changed";
    (await store.find(original))!.snapshot.context.runId = "changed";
    assert.deepEqual(await store.find(original), original);

    const change = moved(structuredClone(original), "started");
    const saved = await store.save(change);
    const expected = structuredClone(saved);
    change.snapshot.context.runId = "changed";
    assert.deepEqual(saved, expected);
    saved.snapshot.context.runId = "changed";
    assert.deepEqual(await store.find(original), expected);
  },
};
