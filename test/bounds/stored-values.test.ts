import { memoryStore } from "ag-ui-actors";
import { expect, test, vi } from "vitest";
import { collect, gate, never, ofType, testRuntime, user } from "../support/app.js";

const MIB = 1024 * 1024;
const large = "x".repeat(MIB);

function withholdReasoning(run) {
  run.emit({ type: "REASONING_MESSAGE_START", messageId: "r", role: "reasoning" });
  run.emit({ type: "REASONING_MESSAGE_CONTENT", messageId: "r", delta: large });
  run.emit({ type: "REASONING_MESSAGE_END", messageId: "r" });
  run.emit({ type: "TEXT_MESSAGE_START", messageId: "a" });
  run.emit({ type: "TEXT_MESSAGE_END", messageId: "a" });
}

const setState = (run) =>
  run.emit({ type: "STATE_SNAPSHOT", snapshot: { large, last: run.input.runId } });

test.each([
  ["outputState", setState],
  ["outputMemory", withholdReasoning],
])("a thread's %s is not read unless there is room for it", async (text, write) => {
  const store = memoryStore();
  const agent = (run) => (run.input.runId === "first" || write === setState) && write(run);
  const run = (runId, heldBytes) =>
    collect(
      testRuntime({ store, agent, limits: { heldBytes } }).runtime.run(
        { threadId: "t", runId, messages: [] },
        { scope: "ada" },
      ),
    );
  await run("first", 3 * MIB);
  await run("second", 3 * MIB);

  const reads = vi.spyOn(store, "readTurns");
  await expect(run("third", 2 * MIB)).rejects.toMatchObject({ code: "input_too_large" });
  expect(reads.mock.calls.flatMap(([, , , names]) => names)).not.toContain(text);
});

test("reloads hold each thread once, and no more threads than their scope has room for", async () => {
  const { runtime } = testRuntime({ agent: () => {}, limits: { heldBytes: 16 * MIB } });
  const threads = [
    ["ada", "a"],
    ["ada", "b"],
    ["ada", "c"],
    ["bob", "a"],
  ].map(([scope, threadId]) => ({ scope: scope!, threadId: threadId! }));
  for (const { scope, threadId } of threads) {
    const content = scope === "ada" ? large : large.slice(0, MIB / 4);
    await collect(runtime.run({ threadId, runId: "r", messages: [user(content)] }, { scope }));
  }
  const [a, b, c, bobs] = threads;
  async function stall(thread) {
    const [stream, reached] = [await runtime.connect(thread), gate()];
    const done = stream.pipe(() => (reached.open(), never));
    await reached;
    return () => (stream.close(), done);
  }
  const reload = async (thread) =>
    ofType(await collect(runtime.connect(thread)), "MESSAGES_SNAPSHOT");

  for (let tab = 0; tab < 10; tab++) await stall(a);
  const leave = await stall(b);
  await expect(reload(c)).rejects.toMatchObject({ status: 429 });
  expect(await reload(bobs)).toHaveLength(1);
  await leave();
  expect(await reload(c)).toHaveLength(1);
});
