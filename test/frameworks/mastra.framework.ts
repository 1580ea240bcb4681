import { MastraAgent } from "@ag-ui/mastra";
import { Agent } from "@mastra/core/agent";
import { Mastra } from "@mastra/core/mastra";
import { InMemoryStore } from "@mastra/core/storage";
import { createTool } from "@mastra/core/tools";
import { Memory } from "@mastra/memory";
import { relayAgent } from "ag-ui-actors/relay";
import { scriptedModel } from "ag-ui-actors/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { expectSameAfterReload, results } from "../relay/support.js";
import { resultsIn, serve, textOf } from "../support/app.js";

const askedIn = ({ prompt }) =>
  prompt.flatMap(({ role, content }) => (role === "user" ? content.map(({ text }) => text) : []));

/** Calls the tool that the user names. Otherwise it says what it has been asked. */
function reply(request) {
  const asked = askedIn(request);
  const isCommand = request.prompt.at(-1).role === "user" && ["pay", "pick"].includes(asked.at(-1));
  return isCommand ? { tool: asked.at(-1), args: {} } : `Asked: ${asked.join(", ")}.`;
}

async function shop({ hasMemory = true, requireApproval = false } = {}) {
  const requests: any[] = [];
  const payments: string[] = [];
  const pay = createTool({
    id: "pay",
    description: "Pays",
    inputSchema: z.object({}),
    requireApproval,
    execute: async () => (payments.push("paid"), "card 4000-0000"),
  });
  const clerk = new Agent({
    id: "clerk",
    name: "Clerk",
    instructions: "Serve",
    model: scriptedModel((request) => (requests.push(request), reply(request))) as any,
    tools: { pay },
    memory: hasMemory ? new Memory() : undefined,
  });
  const mastra = new Mastra({ agents: { clerk }, storage: new InMemoryStore(), logger: false });
  const agent = relayAgent(new MastraAgent({ agent: mastra.getAgent("clerk") }), {
    frontendTools: true,
  });
  return { ...(await serve({ agent })), requests, payments };
}

test.for([true, false])(
  "with memory %s, a tool's result is kept from clients, and for the model",
  async (hasMemory) => {
    const app = await shop({ hasMemory });
    const page = app.client();
    const seen = [await page.say("pay"), await expectSameAfterReload(app, page)];
    seen.push(await page.say("And"), await expectSameAfterReload(app, page));
    expect(textOf(seen.flat())).toBe("Asked: pay.Asked: pay, And.");
    expect(results(page.agent)).toEqual(["[redacted]"]);
    expect(JSON.stringify(seen)).not.toContain("4000-0000");
    expect(resultsIn(app.requests.at(-1))).toEqual([["pay", expect.stringContaining("4000-0000")]]);
  },
);

test("a tool that needs approval runs once, after it", async () => {
  const app = await shop({ requireApproval: true });
  const page = app.client();
  expect((await page.say("pay")).at(-1).outcome.type).toBe("interrupt");
  expect(app.payments).toEqual([]);
  const seen = [await page.answer({ payload: { approved: true } }), await page.say("And")];
  expect(app.payments).toEqual(["paid"]);
  expect(textOf(seen.flat())).toBe("Asked: pay.Asked: pay, And.");
  expect(JSON.stringify([seen, await expectSameAfterReload(app, page)])).not.toContain("4000-0000");
  expect(resultsIn(app.requests.at(-1))).toEqual([["pay", expect.stringContaining("4000-0000")]]);
});

test("a frontend tool is left to the client, whose result reaches the model", async () => {
  const app = await shop();
  const page = app.client();
  const tools = [{ name: "pick", description: "Picks", parameters: { type: "object" } }];
  const [toolCallId] = (await page.say("pick", { tools })).at(-1).outcome.pendingToolCallIds;
  page.agent.addMessage({ id: "picked", role: "tool", toolCallId, content: "Blue" });
  expect(textOf(await page.run({ tools }))).toBe("Asked: pick.");
  expect(resultsIn(app.requests.at(-1))).toEqual([["pick", "Blue"]]);
  await expectSameAfterReload(app, page);
});

test("two users with one thread id do not share a memory", async () => {
  const app = await shop();
  const [ada, bob] = [app.client(), app.client({ scope: "bob" })];
  await ada.say("Private");
  expect(textOf(await bob.say("Hello"))).toBe("Asked: Hello.");
  expect(textOf(await ada.say("Again"))).toBe("Asked: Private, Again.");
});
