import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { callStage } from "../../../schema/documents.js";
import { ConfigurationError } from "../../errors.js";
import type { Store } from "../../store/store.js";
import {
  admitted,
  ALL_TEXTS,
  assertErased,
  callOf,
  entryOf,
  firstRun,
  INPUT,
  interruptOf,
  keysOf,
  moved,
  wholeJournal,
  type Checks,
} from "./fixtures.js";

/** Among them are pairs that a lossy encoding, a collation or a joined key would confuse. */
const awkward = [
  ["__proto__", "constructor", "$a", "$$NOW", "a.b", "a", "A", "a ", "a:a", "a/a", '"', "\\"],
  ["a\0", "a\0a", "\n", "\ud800", "\udc00", "\ufffd", "\\ud800", "\ufeffa", "é", "e\u0301", "😀"],
  ["x".repeat(255)],
].flat();

/** Writes `value` and `text` wherever users' data goes, and reads it all back. */
async function assertRoundTrip(store: Store, value: unknown, text: string, output: string) {
  const run = await admitted(store, firstRun(), { input: text, inputState: `[${text}]` });
  const change = moved(run, "succeeded", { outcome: { result: value } });
  const call = callOf(run, "call", { stage: callStage.resolved, arguments: text, memo: value });
  const entries = [entryOf(run, 1, 1, text), entryOf(run, 2, 2)];
  await Promise.all([
    store.save(change, { output, outputState: text, outputMemory: `{"":${text}}` }),
    store.putCalls([call]),
    store.append(entries),
  ]);

  // A diff of values this large would take minutes.
  const same = (what: string, actual: unknown, expected: unknown) =>
    assert.ok(isDeepStrictEqual(actual, expected), `The ${what} came back changed.`);
  const [turn] = await store.readTurns(run, 1, 1, ALL_TEXTS);
  same("record", await store.find(run), { ...change, revision: 1 });
  same("input", turn?.input, text);
  same("output", turn?.output, output);
  same("state", [turn?.inputState, turn?.outputState], [`[${text}]`, text]);
  same("memory", turn?.outputMemory, `{"":${text}}`);
  same("call", await store.findCalls(run, ["call"]), [call]);
  same("journal", await wholeJournal(store, run), entries);
}

export const values: Checks = {
  async "keeps any key and any string in users' JSON"(store) {
    const value = Object.fromEntries(awkward.map((text) => [text, { [text]: [text, null] }]));
    const unescaped = '"\ud800 \udc00"';
    await assertRoundTrip(store, value, JSON.stringify(value), unescaped);
  },

  async "keeps values of many megabytes, and an output of 50"(store) {
    // Five units long, so that some cut into equal parts falls inside the surrogate pair.
    const long = "ab€😀".repeat(2_000_000);
    await assertRoundTrip(store, long, `"${long}"`, `"${"0123456789".repeat(5_000_000)}"`);
  },

  async "refuses a record that could not be read back"(store) {
    const run = await admitted(store);
    for (const damage of [
      { updatedAt: NaN },
      { runId: 7 },
      { sequence: 1n, memo: 1n },
    ] as object[]) {
      await assert.rejects(store.admit({ ...firstRun(), ...damage }, INPUT), ConfigurationError);
      await assert.rejects(store.save(moved(run, "failed", damage)), ConfigurationError);
      await assert.rejects(store.putCalls([callOf(run, "call", damage)]), ConfigurationError);
    }
    assert.deepEqual(await store.listThreads("scope", { limit: 9 }), [run]);
    assert.deepEqual(await store.listCallIds(run), []);
  },

  async "tells awkward ids apart"(store) {
    const runs = await Promise.all(
      awkward.flatMap((id) => [
        admitted(store, firstRun({ threadId: id, runId: id, interrupts: [interruptOf(id)] })),
        admitted(store, firstRun({ scope: id, threadId: "thread", owner: id })),
      ]),
    );
    const host = runs[0]!;
    await store.putCalls(awkward.map((id) => callOf(host, id)));
    assert.deepEqual((await store.listCallIds(host)).sort(), awkward.toSorted());

    for (const [index, id] of awkward.entries()) {
      const [named, scoped] = [runs[2 * index]!, runs[2 * index + 1]!];
      assert.deepEqual(await store.find(named, { runId: id, interruptId: id }), named);
      assert.equal(await store.find(named, { interruptId: awkward.at(index - 1) }), undefined);
      assert.deepEqual(await store.listThreads(id, { limit: 9 }), [scoped]);
      assert.deepEqual(await store.findCalls(host, [id]), [callOf(host, id)]);
      await store.requestCancel(scoped, id);
      assert.deepEqual(await store.listCancelRequests(id), [{ key: scoped.key, reason: id }]);
    }
  },

  async "pages through awkward thread ids without a gap or a repeat"(store) {
    const runs = await Promise.all(
      awkward.map((threadId) => admitted(store, firstRun({ threadId }))),
    );
    const seen = await store.listThreads("scope", { limit: 1 });
    for (const _ of runs) {
      seen.push(...(await store.listThreads("scope", { limit: 1, after: seen.at(-1) })));
    }
    assert.deepEqual(keysOf(seen), keysOf(runs));
  },

  async "shows and changes nothing across scopes"(store) {
    const run = await admitted(store);
    await store.append([entryOf(run, 1, 1)]);
    await store.putCalls([callOf(run, "call", { stage: callStage.unknown })]);

    const foreign = { ...run, scope: "another" };
    assert.equal(await store.find(foreign, { runId: run.runId }), undefined);
    await assertErased(store, foreign);
    assert.deepEqual(await store.findCalls(foreign, ["call"]), []);
    assert.deepEqual(await store.listRuns(foreign, { limit: 9 }), []);
    assert.deepEqual(await store.listThreads("another", { limit: 9 }), []);
    assert.deepEqual(await store.listUnknownCalls("another", { limit: 9 }), []);
    assert.deepEqual(await store.listMarks([foreign]), []);
    assert.deepEqual(await store.readJournals([{ run: foreign, after: 0 }]), []);
    assert.equal(await store.putDetails(foreign, { title: '"foreign"' }), false);
    await store.putDetails(run, { title: '"own"' });
    assert.equal((await store.findDetails([foreign]))[0]?.title, undefined);
    await assert.rejects(store.save(moved(foreign, "failed")), { code: "not_found" });
    await store.requestCancel(foreign, "foreign");
    await store.deleteThread(foreign);
    await admitted(store, firstRun({ scope: "another", threadId: run.threadId, runId: run.runId }));

    assert.deepEqual(await store.find(run), run);
    assert.deepEqual(await store.listCancelRequests(run.owner), []);
    assert.equal((await store.readJournal(run, 0)).length, 1);
    assert.deepEqual(await store.listCallIds(run), ["call"]);
  },
};
