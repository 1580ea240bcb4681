import { createRuntime, memoryStore } from "ag-ui-actors";
import { consoleHandler, statelyInspector } from "ag-ui-actors/inspect";
import { expect, test, vi } from "vitest";

vi.mock("@statelyai/inspect", () => {
  throw new Error("Cannot find package");
});

test("without @statelyai/inspect the console can be made, and the bridge says what to install", async () => {
  const runtime = createRuntime({ store: memoryStore() });
  expect(consoleHandler(runtime, { scope: () => "s" })).toBeTypeOf("function");
  await expect(statelyInspector({ viewer: "https://viewer.example" })).rejects.toThrow(
    "npm install @statelyai/inspect",
  );
  await runtime.close();
});
