import "./no-telemetry.js";
import { BuiltInAgent, defineTool } from "@copilotkit/runtime/v2";
import { createCopilotNodeListener } from "@copilotkit/runtime/v2/node";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { identifyUser, openPage, serve } from "./copilot-page.js";
import { durable } from "./examples/copilotkit-agents.js";
import { redact } from "./examples/copilotkit-results.js";
import { listen, never, refundCall, resultsShown, shop, stored, until } from "./shop.js";

const asked = ["user: Refund A1", "call: refund"];
const refunded = [...asked, "tool: [redacted]"];

async function askForRefund(...afterwards) {
  const app = shop([refundCall, ...afterwards]);
  const runtime = await app.start();
  const origin = await serve(runtime);
  const page = await openPage(origin, app.threadId);
  await page.send("Refund A1");
  expect(page.prompts()).toMatchObject([{ reason: "tool_call" }]);
  return { ...app, runtime, origin, page };
}

describe("approvals", () => {
  test.each([[{ approved: true }], [true], [undefined]])(
    "resolve(%j), sent as a resume entry and a tool message, gives one effect and one result",
    async (payload) => {
      const { page, runtime, threadId, refunds, model } = await askForRefund("Done");
      await page.resolve(payload);
      expect(refunds).toEqual([{ orderId: "A1", scope: "ada" }]);
      expect(resultsShown(model)).toEqual(["Refunded A1"]);
      const lines = [...refunded, "assistant: Done"];
      expect(page.lines()).toEqual(lines);
      expect(await stored(runtime, threadId)).toEqual({ lines, interrupts: [] });
      expect(page.errors).toEqual([]);
    },
  );

  test.each([
    ["resolve({ approved: false })", (page) => page.resolve({ approved: false })],
    ["cancel()", (page) => page.cancel()],
  ])("%s runs nothing, and the turn goes on", async (_, decline) => {
    const { page, refunds } = await askForRefund("Fine");
    await decline(page);
    expect(refunds).toEqual([]);
    expect(page.lines()).toEqual([...asked, expect.stringMatching(/declined/), "assistant: Fine"]);
    expect(page.errors).toEqual([]);
  });

  test("a reload on another instance restores the prompt, until it is answered", async () => {
    const { page, runtime, start, threadId, refunds } = await askForRefund("Done");
    await runtime.close();
    const origin = await serve(await start());
    const reloaded = await openPage(origin, threadId);
    expect(reloaded.prompts()).toEqual(page.prompts());
    await reloaded.resolve({ approved: true });
    expect(refunds).toHaveLength(1);

    const again = await openPage(origin, threadId);
    expect(again.prompts()).toEqual([]);
    expect(again.lines()).toEqual([...refunded, "assistant: Done"]);
  });

  test("after an approval and a provider's failure, the page goes on with one effect", async () => {
    const { page, refunds, model } = await askForRefund({ status: 500 }, "It went through");
    await page.resolve({ approved: true });
    expect(page.errors).toEqual(["provider_unavailable"]);

    await page.send("Well?");
    expect(page.lines()).toEqual([...refunded, "user: Well?", "assistant: It went through"]);
    expect(resultsShown(model)).toEqual(["Refunded A1"]);
    expect(refunds).toHaveLength(1);
    expect(page.errors).toHaveLength(1);
  });

  test("an answer that is refused brings the prompt back", async () => {
    const { page, refunds } = await askForRefund("Done");
    await page.resolve({ approved: true, orderId: "B2" });
    expect(page.errors).toEqual(["resume_rejected"]);
    expect(page.lines()).toEqual(asked);
    expect(refunds).toEqual([]);

    await page.resolve({ approved: true });
    expect(page.lines()).toEqual([...refunded, "assistant: Done"]);
  });

  test("a stale tab that denies what another approved is shown what happened", async () => {
    const { page, origin, threadId, refunds } = await askForRefund("Done", "Bye");
    const stale = await openPage(origin, threadId);
    await page.resolve({ approved: true });
    await stale.resolve({ approved: false });
    expect(stale.errors).toEqual(["resume_rejected"]);
    await stale.send("Thanks");
    expect(stale.lines()).toEqual([...page.lines(), "user: Thanks", "assistant: Bye"]);
    expect(refunds).toHaveLength(1);
  });
});

const serveBuiltIn = (runtime, model, extra = []) => {
  const tool = (name, result) =>
    defineTool({ name, description: name, parameters: z.object({}), execute: async () => result });
  // CopilotKit has its own, older AI SDK, whose stream parts are the same.
  const config = {
    model: { ...model, specificationVersion: "v3" },
    tools: [tool("weather", "Sunny"), tool("ledger", "Secret"), ...extra],
  };
  const copilot = durable(runtime, new BuiltInAgent({ ...config, maxSteps: 5 }), identifyUser);
  return listen(createCopilotNodeListener({ runtime: copilot, basePath: "/api/copilotkit" }));
};

describe.each([
  ["the runtime's agent", serve],
  ["CopilotKit's agent", serveBuiltIn],
])("with %s", (_, serveAgent) => {
  test("a frontend tool runs in the page, and the model gets its result", async () => {
    const { start, threadId, model } = shop([{ tool: "theme", args: { to: "dark" } }, "Done"]);
    const runtime = await start();
    const handler = async ({ to }) => `Now ${to}`;
    const tools = [{ name: "theme", parameters: z.object({ to: z.string() }), handler }];
    const page = await openPage(await serveAgent(runtime, model), threadId, { tools });
    await page.send("Go dark");

    expect(model.calls[0].tools.map(({ name }) => name)).toContain("theme");
    expect(resultsShown(model)).toEqual(["Now dark"]);
    const lines = ["user: Go dark", "call: theme", "tool: Now dark", "assistant: Done"];
    expect(page.lines()).toEqual(lines);
    expect((await stored(runtime, threadId)).lines).toEqual(lines);
    expect(page.errors).toEqual([]);
  });

  test("the page sees only published results, and the model keeps them all", async () => {
    const script = [{ tool: "weather" }, { tool: "ledger" }, "Done", "Still"];
    const { start, threadId, model } = shop(script, { redact });
    const origin = await serveAgent(await start(), model);
    const page = await openPage(origin, threadId);
    await page.send("Look");
    const reloaded = await openPage(origin, threadId);
    await reloaded.send("And?");

    for (const { lines } of [page, reloaded]) {
      const results = lines().filter((line) => line.startsWith("tool"));
      expect(results).toEqual([expect.stringContaining("Sunny"), "tool: [redacted]"]);
    }
    expect(resultsShown(model).join()).toMatch(/Sunny.*Secret/);
    expect(model.calls).toHaveLength(4);
  });

  test("the page's context reaches the model, and its system message does not", async () => {
    const { start, threadId, model } = shop(["Hello"]);
    const page = await openPage(await serveAgent(await start(), model), threadId);
    page.core.addContext({ description: "Open order", value: "Order Z9" });
    page.agent.addMessage({ id: "s", role: "system", content: "Talk like a pirate" });
    await page.send("Hi");
    const prompt = JSON.stringify(model.calls[0].prompt);
    expect(prompt).toContain("Order Z9");
    expect(prompt).not.toContain("pirate");
  });

  test("the stop button aborts the model's call", async () => {
    const { start, threadId, model } = shop([["Half", never]]);
    const page = await openPage(await serveAgent(await start(), model), threadId);
    const sent = page.send("Hi");
    await until(() => expect(page.lines()).toContain("assistant: Half"));
    page.stop();
    await sent;
    expect(page.outcomes).toEqual(["cancelled"]);
    expect(model.calls[0].abortSignal.aborted).toBe(true);
  });
});

test("the answer to an interrupt of CopilotKit's agent stays the call's result", async () => {
  const { start, threadId, model } = shop([{ tool: "confirm" }, "Confirmed", "Still"]);
  const confirm = { name: "confirm", description: "Asks", parameters: z.object({}) };
  const origin = await serveBuiltIn(await start(), model, [
    defineTool({ ...confirm, interrupt: true }),
  ]);
  await (await openPage(origin, threadId)).send("Go");

  const page = await openPage(origin, threadId);
  await page.resolve({ size: "large" });
  expect(JSON.stringify(resultsShown(model))).toContain("large");
  expect(page.lines().at(-1)).toBe("assistant: Confirmed");
  await page.send("Which size?");
  expect(JSON.stringify(resultsShown(model))).toContain("large");
  expect(page.errors).toEqual([]);
});
