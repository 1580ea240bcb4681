import { memoryStore } from "ag-ui-actors";
import { expect, test, vi } from "vitest";
import { collect, testRuntime } from "../support/app.js";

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
