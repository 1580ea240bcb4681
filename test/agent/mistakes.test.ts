import { createStore } from "@xstate/store";
import { memoryStore } from "ag-ui-actors";
import { mongoStore } from "ag-ui-actors/mongodb";
import { expect, test } from "vitest";
import { z } from "zod";
import { never, serve, testRuntime, textOf } from "../support/app.js";
import { freshDb } from "../support/mongo.js";

const store = await mongoStore(freshDb());
const nested = (levels) => (levels === 0 ? 1 : { in: nested(levels - 1) });
const calling = (tool) => (run) => (
  run.toolCall({ name: "t" }),
  run.runTools({ t: { inputSchema: z.object({}), execute: () => "secret", ...tool } })
);

test.for<[string, (run) => unknown, string]>([
  ["a delta that is no text", (run) => run.text(5), "failed"],
  ["a cancel without a reason", (run) => run.cancel(), "cancelled"],
  ["a cancel with an object", (run) => run.cancel({}), "failed"],
  ["a question without a name", (run) => run.ask({ message: "?", schema: z.int() }), "failed"],
  ["a call without a name", (run) => run.toolCall({}), "failed"],
  ["a subagent without a name", (run) => run.subagent({ messages: "Go" }, () => {}), "failed"],
  [
    "a state that no input could hold",
    (run) => run.shareState(createStore({ context: nested(64), on: {} })),
    "failed",
  ],
  [
    "another kind of store",
    (run) => run.shareState({ getSnapshot: () => ({ context: {} }), subscribe: () => () => {} }),
    "failed",
  ],
  [
    "an async redaction policy",
    calling({ redact: () => Promise.reject(new Error("no")) }),
    "failed",
  ],
  ["model content that is none", calling({ toModelContent: () => ({}) }), "succeeded"],
  [
    "an error with no readable message",
    () => Promise.reject(Object.assign(new Error(), { message: Object.create(null) })),
    "failed",
  ],
  [
    "a step named like ours",
    (run) => (run.emit({ type: "STEP_STARTED", stepName: "step-1" }), run.text("Hi")),
    "succeeded",
  ],
  [
    "a subagent whose abort cancels its parent",
    (run) =>
      run.subagent(
        { name: "child", messages: "Go" },
        ({ signal }) => (
          signal.addEventListener("abort", () => run.cancel()),
          Promise.reject(new Error("no"))
        ),
      ),
    "cancelled",
  ],
])("%s gives a valid stream, and the thread goes on", async ([, agent, status]) => {
  const inspect = () => Promise.reject(new Error("inspector"));
  const logger = { warn: inspect, error: inspect };
  const agents = [agent, (run) => ["Fi", undefined, null, "ne"].forEach(run.text)];
  const app = await serve({ store, logger, inspect, agent: (run) => agents.shift()!(run) });
  const page = app.client();
  expect(JSON.stringify(await page.say("Go"))).not.toContain("secret");
  expect((await app.runtime.getRun(app.thread)).status).toBe(status);
  expect(textOf(await page.say("Again"))).toBe("Fine");
});

test("close gives up on a store that does not answer", async () => {
  const { runtime } = testRuntime({ store: { ...memoryStore(), save: () => never }, agent() {} });
  const stream = await runtime.run({ threadId: "t", runId: "r", messages: [] }, { scope: "ada" });
  await runtime.close({ drainMs: 0 });
  await expect(stream.outcome).rejects.toMatchObject({ code: "store_unavailable" });
});
