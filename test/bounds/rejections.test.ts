import { setImmediate as nextTurn } from "node:timers/promises";
import { ConfigurationError, memoryStore } from "ag-ui-actors";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { z } from "zod";
import { collect, gate, never, testRuntime, user } from "../support/app.js";

const ids = { scope: "ada", threadId: "t", runId: "r" };
const start = (runtime, more = {}) =>
  runtime.run({ threadId: "t", runId: "r", messages: [], ...more }, { scope: "ada" });

const unhandled = vi.fn();
beforeEach(() => void process.on("unhandledRejection", unhandled.mockClear()));
afterEach(() => void process.off("unhandledRejection", unhandled));

/** Node reports a rejection at the end of the turn in which it happens. */
async function expectNoneUnhandled() {
  await nextTurn();
  expect(unhandled.mock.calls.map(([reason]) => reason)).toEqual([]);
}

/** A memory store that can be made to refuse some of its methods for good. */
function breakableStore() {
  const store = memoryStore();
  const broken = new Set<string>();
  const refused = gate();
  const entries = Object.keys(store).map((name) => [
    name,
    async (...args) => {
      if (!broken.has(name)) return store[name](...args);
      refused.open();
      throw new ConfigurationError("The disk is full.");
    },
  ]);
  return {
    store: Object.fromEntries(entries),
    refused,
    refuse: (...names: string[]) => names.forEach((name) => broken.add(name)),
  };
}

const helper = (run, agent: (run) => unknown = () => never) =>
  run.subagent({ name: "helper", messages: "Help" }, agent);

function callTool(run, tool) {
  run.toolCall({ name: "work" }).write("{}");
  return run.runTools({ work: { inputSchema: z.object({}), execute: () => "Done", ...tool } });
}

const ENDINGS = {
  Stop: ({ runtime }) => runtime.cancel(ids),
  "close()": ({ runtime }) => runtime.close({ drainMs: 0 }),
  deletion: ({ runtime }) => runtime.deleteThread({ scope: "ada", threadId: "t" }),
  "a store that fails": ({ refuse, run }) => (refuse("append"), run.text("More")),
};

test.each(Object.entries(ENDINGS))(
  "%s rejects two subagents that are awaited in turn, and those that nobody awaits",
  async (_, end) => {
    const { store, refuse } = breakableStore();
    const [working, thrown] = [gate(), gate()];
    async function agent(run) {
      const [first, second] = [helper(run), helper(run)];
      void helper(run, (inner) => (void helper(inner), never));
      void callTool(run, {
        execute: (_args, tool) => (void helper(tool.run), working.open(run), never),
      });
      try {
        await first;
        await second;
      } catch (error) {
        thrown.open(error);
      }
    }
    const { runtime } = testRuntime({ store, agent });
    await start(runtime);
    const run = await working;
    await end({ runtime, refuse, run });
    expect(await thrown).toMatchObject({ code: "run_cancelled" });

    await runtime.close({ drainMs: 0 });
    const late = helper(run);
    await expectNoneUnhandled();
    await expect(late).rejects.toMatchObject({ code: "run_cancelled" });
  },
);

const fail = () => Promise.reject(new Error("Broken"));

test("a subagent that fails, or is refused, can be awaited later", async () => {
  const started: Promise<unknown>[] = [];
  async function agent(run) {
    started.push(helper(run, fail), run.subagent({ name: 1, messages: [] }, fail));
    await nextTurn();
  }
  await collect(start(testRuntime({ agent }).runtime));
  await expectNoneUnhandled();
  for (const subagent of started) await expect(subagent).rejects.toBeInstanceOf(Error);
});

test.each([
  ["runTools", (run) => (run.toolCall({ name: "work" }), run.runTools(null))],
  ["withResults", (run) => run.withResults(null)],
])("%s can be awaited after it has failed", async (_, act) => {
  let pending: Promise<unknown> | undefined;
  const agent = (run) => ((pending = act(run)), nextTurn());
  await collect(start(testRuntime({ agent }).runtime));
  await expectNoneUnhandled();
  await expect(pending).rejects.toBeInstanceOf(TypeError);
});

test.each(["save", "append", "putCalls"])(
  "the store refuses %s during a round of tools that nobody awaits",
  async (method) => {
    const { store, refuse } = breakableStore();
    refuse(method);
    const agent = (run) => (void callTool(run, {}), never);
    const { runtime } = testRuntime({ store, agent });
    await expect((await start(runtime)).outcome).rejects.toThrow("The disk is full.");
    await runtime.close({ drainMs: 0 });
    await expectNoneUnhandled();
  },
);

test("an answer whose schema throws can be awaited later", async () => {
  const schema = { "~standard": { ...z.string()["~standard"], validate: fail } };
  let answer: Promise<unknown> | undefined;
  function agent(run) {
    if (run.input.resume.length > 0) answer = run.answer({ name: "city", schema });
    else run.ask({ name: "city", message: "Where?", schema: z.string() });
  }
  const { runtime } = testRuntime({ agent });
  const [{ id }] = (await collect(start(runtime, { messages: [user("Hi")] }))).at(-1).outcome
    .interrupts;
  const resume = [{ interruptId: id, status: "resolved", payload: "Oslo" }];
  await collect(start(runtime, { runId: "again", resume }));
  await expectNoneUnhandled();
  await expect(answer).rejects.toThrow("Broken");
});

test("a tool that fails or ends after close() is not an unhandled rejection", async () => {
  const { store, refuse, refused } = breakableStore();
  const [running, closed] = [gate(), gate()];
  function agent(run) {
    void callTool(run, { execute: () => closed.then(fail) });
    return callTool(run, { execute: () => (running.open(), closed) });
  }
  const { runtime, logs } = testRuntime({ store, agent });
  await start(runtime);
  await running;
  await runtime.close({ drainMs: 0 });
  refuse("putCalls");
  closed.open("Done");
  await refused;
  await expectNoneUnhandled();
  expect(logs.map(({ message }) => message)).toContain("A tool's result was never stored");
});

test("an outcome that was asked for can be awaited after the store has failed the run", async () => {
  const { store, refuse } = breakableStore();
  refuse("save");
  const { runtime, logs } = testRuntime({ store, agent: () => nextTurn() });
  const { outcome } = await start(runtime);
  await vi.waitFor(() => expect(logs).not.toEqual([]));
  await expectNoneUnhandled();
  await expect(outcome).rejects.toThrow("The disk is full.");
});

test("the store fails while an iterator's consumer is busy", async () => {
  const { store, refuse, refused } = breakableStore();
  const agent = (run) => (run.text("Hello"), never);
  await start(testRuntime({ store, agent }).runtime);
  const stream = await testRuntime({ store }).runtime.attach(ids);
  async function readSlowly() {
    for await (const _ of stream) {
      refuse("readJournal", "readJournals");
      await expectNoneUnhandled();
    }
  }
  await expect(readSlowly()).rejects.toThrow("The disk is full.");
  await refused;
  await expectNoneUnhandled();
});
