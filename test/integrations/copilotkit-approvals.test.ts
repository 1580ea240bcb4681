import { expect, test } from "vitest";
import { z } from "zod";
import { openPage, serve } from "./copilot-page.js";
import { refundCall, resultsShown, shop, stored } from "./shop.js";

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

test("two calls in one step are decided apart, and each shows its own result", async () => {
  const other = { tool: "refund", args: { orderId: "B2" } };
  const { start, threadId, refunds } = shop([[refundCall, other], "Done"]);
  const runtime = await start();
  const page = await openPage(await serve(runtime), threadId);
  await page.send("Refund A1");
  const [first, second] = page.prompts();
  await page.resolve({ approved: true }, first.id);
  await page.resolve({ approved: false }, second.id);

  expect(refunds).toEqual([{ orderId: "A1", scope: "ada" }]);
  const results = page.agent.messages.filter(({ role }) => role === "tool");
  expect(Object.fromEntries(results.map((each) => [each.toolCallId, each.content]))).toEqual({
    [first.toolCallId]: "[redacted]",
    [second.toolCallId]: expect.stringMatching(/declined/),
  });
  expect(page.lines().toSorted()).toEqual((await stored(runtime, threadId)).lines.toSorted());
});

test.each([
  [true, "tool: [redacted]"],
  [false, expect.stringMatching(/declined/)],
])("a human-in-the-loop tool of the same name answers %s", async (approved, result) => {
  const { start, threadId, refunds } = shop([refundCall, "Done"]);
  const handler = async () => ({ approved });
  const tools = [{ name: "refund", type: "human-in-the-loop", parameters: z.object({}), handler }];
  const page = await openPage(await serve(await start()), threadId, { tools });
  await page.send("Refund A1");
  expect(page.errors).toEqual([]);
  expect(page.lines()).toEqual([...asked, result, "assistant: Done"]);
  expect(refunds).toHaveLength(approved ? 1 : 0);
});

test("a frontend call in the same step is answered beside the approval", async () => {
  const { start, threadId, model } = shop([[refundCall, { tool: "theme" }], "Done"]);
  const tools = [{ name: "theme", parameters: z.object({}), handler: async () => "Dark" }];
  const page = await openPage(await serve(await start()), threadId, { tools });
  await page.send("Refund A1");
  await page.resolve({ approved: true });
  expect(resultsShown(model)).toEqual(["Refunded A1", "Dark"]);
  expect(page.lines().filter((line) => line.startsWith("tool"))).toHaveLength(2);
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
