import { memoryStore } from "ag-ui-actors";
import { mongoStore } from "ag-ui-actors/mongodb";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { chatAgent } from "ag-ui-actors/ai-sdk";
import { scriptedModel } from "ag-ui-actors/testing";
import { gate, testClock, testRuntime, user } from "../support/app.js";
import { freshDb } from "../support/mongo.js";

const scope = "ada";
const thread = { scope, threadId: "t" };

describe.for(["memory", "MongoDB"])("a payment of unknown outcome, in %s", (kind) => {
  async function shop(options = {}) {
    const db = freshDb();
    const store = kind === "memory" ? memoryStore() : await mongoStore(db);
    const payments = [];
    const execute = () => (payments.push(gate()), payments.at(-1));
    const agent = chatAgent({
      model: scriptedModel(() => ({ tool: "pay", id: "call", args: { card: "4111" } })),
      tools: { pay: { inputSchema: z.object({ card: z.string() }), execute } },
    });
    const { runtime } = testRuntime({ store, agent, ...options });
    const start = (threadId, more = {}) =>
      runtime.run({ threadId, runId: "r", messages: [user("Pay")] }, { scope, ...more });
    async function startPaying() {
      const count = payments.length;
      await start("t");
      await expect.poll(() => payments.length).toBe(count + 1);
    }
    /** All that the database holds. The memory store's contract tests look inside that one. */
    async function stored() {
      const collections = await db.collections();
      return (await Promise.all(collections.map((each) => each.find({ scope }).toArray()))).flat();
    }
    const unknown = () => runtime.listUnknownCalls({ scope });
    return { runtime, payments, start, startPaying, stored, unknown };
  }

  test("keeps its thread from retention until it is resolved", async () => {
    const clock = testClock();
    const { runtime, start, startPaying } = await shop({ clock, retentionMs: 100 });
    await startPaying();
    await runtime.cancel(thread);
    await (
      await start("idle", { agent: (run) => run.text("Hello") })
    ).outcome;
    clock.advance(1000);
    const threadIds = async () =>
      (await runtime.listThreads({ scope })).threads.map(({ threadId }) => threadId);
    await expect.poll(threadIds, { timeout: 5000 }).toEqual(["t"]);
    await runtime.resolveCall({ ...thread, toolCallId: "call" }, { result: "Paid" });
    await expect.poll(threadIds, { timeout: 5000 }).toEqual([]);
  });

  test.each([
    ["deleteThread", thread, "the host"],
    ["deleteScope", scope, "its tool"],
  ])("outlives %s without its content", async (method, target, resolver) => {
    const { runtime, payments, startPaying, stored, unknown } = await shop();
    await startPaying();
    await runtime.cancel(thread);
    const [call] = await unknown();
    expect(call).toMatchObject({ name: "pay", arguments: '{"card":"4111"}' });
    await runtime[method](target);
    expect(await unknown()).toEqual([{ ...call, arguments: undefined }]);
    expect(JSON.stringify(await stored())).not.toContain("card");

    if (resolver === "the host") await runtime.resolveCall(call, { result: "Paid" });
    else payments[0].open("Paid");
    await expect.poll(unknown).toEqual([]);
    await expect.poll(stored).toEqual([]);
    await expect(runtime.resolveCall(call, { result: "Paid" })).rejects.toMatchObject({
      status: 404,
    });
  });

  test("is told from a call of the same ids in a new thread by its key", async () => {
    const { runtime, startPaying, unknown } = await shop();
    await startPaying();
    await runtime.deleteThread(thread);
    await startPaying();
    await runtime.cancel(thread);
    const [old, recent] = await unknown();
    await expect(
      runtime.resolveCall({ ...thread, toolCallId: "call" }, { result: "Paid" }),
    ).rejects.toMatchObject({ details: { member: "idempotencyKey" } });
    await runtime.resolveCall(old, { result: "Paid" });
    await expect(runtime.resolveCall(old, { result: "Paid" })).rejects.toMatchObject({
      status: 404,
    });
    expect(await unknown()).toEqual([recent]);
  });
});
