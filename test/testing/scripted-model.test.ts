import { scriptedModel } from "ag-ui-actors/testing";
import { streamText, tool } from "ai";
import { expect, it } from "vitest";
import { z } from "zod";

async function partsOf(model, options = {}) {
  const parts = [];
  for await (const part of (await model.doStream({ prompt: [], ...options })).stream)
    parts.push(part);
  return parts;
}

it("is a model that the AI SDK itself accepts", async () => {
  const model = scriptedModel([
    [
      { reasoning: "Hm." },
      "One ",
      "moment.",
      { tool: "find", args: { id: "A1" } },
      { usage: { input: 9, output: 4 } },
    ],
  ]);
  const tools = { find: tool({ inputSchema: z.object({ id: z.string() }) }) };
  const result = streamText({ model, prompt: "Where?", tools });
  expect(await result.text).toBe("One moment.");
  expect(await result.reasoningText).toBe("Hm.");
  expect(await result.toolCalls).toMatchObject([{ toolName: "find", input: { id: "A1" } }]);
  expect(await result.finishReason).toBe("tool-calls");
  expect(await result.usage).toMatchObject({ inputTokens: 9, outputTokens: 4 });
  expect(model.calls).toMatchObject([{ prompt: [{ role: "user" }] }]);
});

it("fails before the stream, inside it or by stopping short, and says when its script ran out", async () => {
  const error = new Error("Broken");
  const model = scriptedModel([{ status: 429 }, ["a", { error }], ["a", { cut: true }, "b"]]);
  await expect(partsOf(model)).rejects.toMatchObject({ statusCode: 429, isRetryable: true });
  expect((await partsOf(model)).at(-1)).toEqual({ type: "error", error });
  expect((await partsOf(model)).at(-1)).toMatchObject({ type: "text-delta", delta: "a" });
  await expect(partsOf(model)).rejects.toThrow("no response for call 4");
});

it("answers from a function, and can leave its calls unrecorded", async () => {
  const model = scriptedModel(async ({ seed }, index) => `${seed}/${index}`, { record: false });
  await partsOf(model);
  expect(await partsOf(model, { seed: 7 })).toContainEqual(
    expect.objectContaining({ delta: "7/1" }),
  );
  expect(model.calls).toEqual([]);
});

it("waits between parts until it is released or aborted", async () => {
  const order = [];
  const wait = () => new Promise((resolve) => setImmediate(() => resolve(order.push("released"))));
  await partsOf(scriptedModel([["a", wait, () => order.push("went on")]]));
  expect(order).toEqual(["released", "went on"]);

  const controller = new AbortController();
  const abortSoon = () => void setImmediate(() => controller.abort(new Error("Stopped")));
  const stuck = scriptedModel([["a", abortSoon, new Promise(() => {})]]);
  await expect(partsOf(stuck, { abortSignal: controller.signal })).rejects.toThrow("Stopped");
});
