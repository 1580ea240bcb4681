import { memoryStore } from "ag-ui-actors";
import { chatAgent } from "ag-ui-actors/ai-sdk";
import { scriptedModel } from "ag-ui-actors/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { button, expectLit, gate, open, start } from "./browser.js";

const scope = "demo";
const inputSchema = z.object({});
const never = () => new Promise(() => {});
const begin = (runtime, threadId, runId = "r") =>
  runtime.run({ threadId, runId, messages: [] }, { scope });
const region = (page, name) => page.getByRole("region", { name, exact: true });
const textIn = (page, name) => expect.poll(() => region(page, name).innerText());

test("it follows a run on another instance, says which tool it is stuck in, and cancels it", async () => {
  const { passed, release } = gate();
  const model = scriptedModel([["One ", "moment.", passed, { tool: "pay" }, { tool: "ship" }]]);
  const tools = {
    pay: { inputSchema, needsApproval: true, execute() {} },
    ship: { inputSchema, execute: never },
  };
  const store = memoryStore();
  const owner = await start(chatAgent({ model, tools }), { store });
  const page = await open(`${(await start(never, { store })).url}/console`);
  await textIn(page, "Threads").toMatch("No threads yet");

  const run = await begin(owner.runtime, "orders");
  await expectLit(page, "run.started.working", "step.open.completion", "text.open");
  await textIn(page, "Run").toMatch(/The model is writing\. No event for \d+ s/);
  await page.locator("summary", { hasText: /4–5\s*TEXT_MESSAGE_CONTENT/ }).click();

  release();
  await textIn(page, "Run").toMatch("Waiting for ship to return.");
  await expectLit(page, "tool.executing.running", "text.closed");
  await button(page, "pay").click();
  await expectLit(page, "tool.ready");
  expect(await page.locator("details[open] pre").innerText()).toMatch('"delta": "One moment."');

  await button(page, "Cancel run").click();
  expect(await run.outcome).toMatchObject({ status: "cancelled" });
  await expectLit(page, "run.cancelled", "tool.denied");
  await textIn(page, "Run").toMatch("ship had started and not returned");
  await textIn(page, "Unknown tool calls").toMatch(/ship.*Idempotency key: [0-9a-f]{64}/s);
});

test("an open approval leads to its run by keyboard, and shows the answer when it comes", async () => {
  const model = scriptedModel([{ tool: "pay" }, "Another thread.", "Paid."]);
  const tools = { pay: { inputSchema, needsApproval: true, execute() {} } };
  const { url, runtime } = await start(chatAgent({ model, tools }));
  const { interrupts } = await (await begin(runtime, "asking")).outcome;
  await (
    await begin(runtime, "later")
  ).outcome;
  const page = await open(`${url}/console/`);
  await expectLit(page, "run.succeeded");

  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await textIn(page, "Run").toMatch(
    "Waiting for a person to decide on pay. That expires in 15 min.",
  );
  expect(await page.evaluate(() => document.activeElement.textContent)).toMatch('"pay"');

  const resume = [{ interruptId: interrupts[0].id, status: "resolved" }];
  await runtime.run({ threadId: "asking", runId: "r2", messages: [], resume }, { scope });
  await expectLit(page, "run.interrupted", "interrupt.approved", "tool.awaitingApproval");
  await textIn(page, "Open approvals").toMatch("Nothing is waiting");
  await page.getByRole("link", { name: "Run 2" }).click();
  await expectLit(page, "run.succeeded", "tool.done");
  const taken = page.locator('[data-machine="tool"] .taken');
  expect(await taken.evaluateAll((arrows) => arrows.map(({ dataset }) => dataset.to))).toEqual(
    [
      "ready",
      "checking",
      "awaitingApproval",
      "approved",
      "confirming",
      "executing",
      "executing.running",
      "done",
    ].map((state) => `tool.${state}`),
  );
});

test("a subagent has a run chart of its own, and a recovered run says what was lost", async () => {
  const { url, runtime } = await start(async (run) => {
    await run.subagent({ name: "researcher", messages: "Look" }, (child) => child.text("Found"));
    await never();
  });
  await begin(runtime, "t");
  const page = await open(`${url}/console`);
  await textIn(page, "Run").toMatch("Waiting for the agent or its model.");
  await runtime.recover({ scope, threadId: "t", runId: "r" });
  await expectLit(page, "run.failed");
  await textIn(page, "Run").toMatch("(worker_lost)");
  await button(page, "researcher").click();
  await expectLit(page, "run.succeeded");
});

test("it pages through threads, and says when a run or the server is not there", async () => {
  const { url, runtime, close } = await start((run) => run.text("Hello"));
  for (let count = 0; count < 51; count++) await (await begin(runtime, `t${count}`)).outcome;
  const page = await open(`${url}/console#threadId=gone&runId=gone`);
  const alert = () => expect.poll(() => page.getByRole("alert").innerText());
  await alert().toBe("No such run.");

  await button(page, "More threads").click();
  await expect.poll(() => region(page, "Threads").getByRole("link").count()).toBe(51);
  await close();
  await alert().toBe("The server cannot be reached.");
});
