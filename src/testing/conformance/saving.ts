import assert from "node:assert/strict";
import { ConflictError, NotFoundError } from "../../errors.js";
import { admitted, ended, firstRun, moved, times, type Checks } from "./fixtures.js";

const conflict = (code: string) => (error: unknown) =>
  error instanceof ConflictError && error.code === code;

export const saving: Checks = {
  async "returns and stores the record with the next revision"(store) {
    const change = moved(await admitted(store), "started");
    const started = await store.save(change);
    assert.deepEqual(started, { ...change, revision: 1 });
    const done = await store.save(moved(started, "succeeded"), { output: '"output"' });
    assert.equal(done.revision, 2);
    const [turn] = await store.readTurns(done, 1, 1, ["input", "output"]);
    assert.deepEqual([await store.find(done), turn?.output], [done, '"output"']);
  },

  async "keeps the output when a later save brings none"(store) {
    const started = await store.save(moved(await admitted(store), "started"), {
      output: '"output"',
    });
    await store.save(moved(started, "failed"));
    assert.equal(
      (await store.readTurns(started, 1, 1, ["input", "output"]))[0]?.output,
      '"output"',
    );
  },

  async "refuses a missing run, then another digest, then another revision"(store) {
    const run = await admitted(store);
    const wrong = { digest: "another", revision: 7 };
    await assert.rejects(store.save(firstRun(wrong)), NotFoundError);
    await assert.rejects(store.save(moved(run, "failed", wrong)), conflict("run_conflict"));
    await assert.rejects(store.save({ ...run, digest: "another" }), conflict("run_conflict"));
    await assert.rejects(
      store.save(moved(run, "failed", { revision: 7 })),
      conflict("stale_record"),
    );
    assert.deepEqual(await store.find(run), run);
  },

  async "never changes a run that has ended"(store) {
    const done = await ended(store);
    for (const status of ["started", "succeeded", "failed"] as const) {
      await assert.rejects(
        store.save(moved(done, status), { output: "1" }),
        conflict("stale_record"),
      );
    }
    const [turn] = await store.readTurns(done, 1, 1, ["input", "output"]);
    assert.deepEqual([await store.find(done), turn?.output], [done, undefined]);
  },

  async "answers a repeat as before, even one that ended the run"(store) {
    let run = await admitted(store);
    for (const status of ["started", "succeeded"] as const) {
      const change = moved(run, status);
      const answers = await Promise.all([store.save(change), store.save(change)]);
      run = await store.save(change);
      assert.deepEqual(answers, [run, run]);
    }
    assert.equal((await store.find(run))?.revision, 2);
  },

  async "lets exactly one of many racing changes through"(store) {
    const run = await admitted(store);
    const results = await Promise.allSettled(
      times(20, (index) => store.save(moved(run, "started"), { output: `${index}` })),
    );
    const winner = results.findIndex(({ status }) => status === "fulfilled");
    const losers = results.filter((result) => result.status === "rejected");
    assert.equal(losers.filter(({ reason }) => conflict("stale_record")(reason)).length, 19);
    assert.equal((await store.readTurns(run, 1, 1, ["input", "output"]))[0]?.output, `${winner}`);
  },

  async "fences an owner whose run another instance has failed"(store) {
    const run = await admitted(store);
    const recovered = await store.save(moved((await store.find(run))!, "failed"));
    await assert.rejects(store.save(moved(run, "succeeded")), conflict("stale_record"));
    assert.deepEqual(await store.find(run), recovered);
  },

  async "does not take a deleted run for a new one of the same ids"(store) {
    const old = await admitted(store);
    await store.deleteThread(old);
    const again = await admitted(store, firstRun({ threadId: old.threadId, runId: old.runId }));
    await assert.rejects(store.save(moved(old, "succeeded")), NotFoundError);
    assert.deepEqual(await store.find(old), again);
  },
};
