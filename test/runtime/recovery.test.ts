import { memoryStore } from "ag-ui-actors";
import { mongoStore } from "ag-ui-actors/mongodb";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import {
  collect,
  gate,
  never,
  ofType,
  pausedShop,
  refundCall,
  resultsIn,
  serve,
  shop,
  testRuntime,
  user,
} from "../support/app.js";
import { freshDb } from "../support/mongo.js";

const inputOf = ({ thread }, messages = [user("Go")]) => ({
  threadId: thread.threadId,
  runId: "lost",
  protocolVersion: "1.0",
  messages,
});
const idsOf = ({ thread }) => ({ ...thread, runId: "lost" });

/** A store whose next call of a method waits for the test. */
function holding(store, method) {
  const [reached, release] = [gate(), gate()];
  let isArmed = true;
  async function held(...args) {
    if (isArmed) {
      isArmed = false;
      reached.open();
      await release;
    }
    return store[method](...args);
  }
  return { store: { ...store, [method]: held }, reached, release };
}

describe.for([
  ["memory", async () => memoryStore()],
  ["mongodb", () => mongoStore(freshDb())],
] as const)("on %s", ([, open]) => {
  test("a recovery keeps out the messages that the agent removed", async () => {
    const store = await open();
    const app = await serve({ store, agent: (run) => run.text("Noted") });
    const page = app.client();
    await page.say("card 4111");
    const summary = { id: "summary", role: "assistant", content: "A card was given." };
    const last = user("Go on");
    const agent = (run) => {
      run.emit({ type: "MESSAGES_SNAPSHOT", messages: [last, summary] });
      return never;
    };
    await app.runtime.run(inputOf(app, [...page.agent.messages, last] as any), {
      scope: "ada",
      agent,
    });

    const other = testRuntime({ store }).runtime;
    for await (const { type } of await other.attach(idsOf(app)))
      if (type === "MESSAGES_SNAPSHOT") break;
    await other.recover(idsOf(app));
    expect((await app.reload()).messages).toEqual([last, summary]);
  });

  test("a recovery that loses to the owner has written nothing", async () => {
    const store = await open();
    const started = { first: gate(), second: gate() };
    const ended = { first: gate(), second: gate() };
    const refund = {
      needsApproval: false,
      execute: ({ orderId }) => (started[orderId].open(), ended[orderId]),
    };
    const app = await shop({
      store,
      refund,
      script: [refundCall("first"), refundCall("second"), "Done"],
    });
    const stream = await app.runtime.run(inputOf(app), { scope: "ada" });
    await started.first;

    const slow = holding(store, "save");
    const recovery = testRuntime({ store: slow.store }).runtime.recover(idsOf(app));
    await slow.reached;
    expect(await app.runtime.listUnknownCalls({ scope: "ada" })).toEqual([]);
    ended.first.open("Paid");
    await started.second;
    slow.release.open();
    await expect(recovery).rejects.toMatchObject({ code: "stale_record" });

    ended.second.open("Paid too");
    expect((await stream.outcome).status).toBe("succeeded");
    expect(resultsIn(app.model.calls[2]!)).toEqual([
      ["refund", "Paid"],
      ["refund", "Paid too"],
    ]);
  });

  test("after a crash, a call that waited for approval is known not to have run", async () => {
    const store = await open();
    const looking = gate();
    const look = { inputSchema: z.object({}), execute: () => (looking.open(), never) };
    const app = await shop({
      store,
      tools: { look },
      script: [[refundCall(), { tool: "look", args: {} }], "Sorry"],
    });
    await app.runtime.run(inputOf(app), { scope: "ada" });
    await looking;
    const report = await testRuntime({ store }).runtime.recover(idsOf(app));
    expect(report.unknownToolCallIds).toHaveLength(1);

    await app.run({ messages: [...(await app.reload()).messages, user("Well?")] });
    expect(resultsIn(app.model.calls[1]!)).toEqual([
      ["refund", "This call was not run."],
      ["look", expect.stringContaining("outcome is unknown")],
    ]);
    expect(app.refunds).toEqual([]);
  });

  test("a Stop tells clients of no result before the store holds it", async () => {
    const slow = holding(await open(), "putCalls");
    const app = await shop({ store: slow.store, refund: { needsApproval: false } });
    const seen: any[] = [];
    const stream = await app.runtime.run(inputOf(app), { scope: "ada" });
    const read = stream.pipe(({ events }) => seen.push(...events.map((json) => JSON.parse(json))));
    await slow.reached;
    const stopped = app.runtime.cancel(idsOf(app));
    await app.runtime.getRun(idsOf(app));
    await app.runtime.listRuns(app.thread);
    await new Promise(setImmediate);
    expect(ofType(seen, "TOOL_CALL_RESULT")).toEqual([]);

    slow.release.open();
    await Promise.all([stopped, read]);
    expect(ofType(seen, "TOOL_CALL_RESULT")).toMatchObject([
      { metadata: { "ag-ui-actors": { status: "done" } } },
    ]);
  });
});

test("a run whose admission landed although its request got 503 is driven, and its retry replays", async () => {
  const store = memoryStore();
  const admit = async (...args: [any, any]) => {
    await store.admit(...args);
    throw new Error("The answer was lost.");
  };
  let runs = 0;
  const app = await serve({
    store: { ...store, admit },
    agent: (run) => run.text(`Run ${++runs}`),
  });
  const input = inputOf(app);
  await expect(app.runtime.run(input, { scope: "ada" })).rejects.toMatchObject({ status: 503 });
  await expect.poll(() => app.runtime.getRun(idsOf(app))).toMatchObject({ status: "succeeded" });
  const other = testRuntime({ store, agent: () => runs++ }).runtime;
  expect((await collect(other.run(input, { scope: "ada" }))).at(-1).type).toBe("RUN_FINISHED");
  expect((await app.reload()).messages.at(-1).content).toBe("Run 1");
  expect(runs).toBe(1);
});

test("the inspector sees the very actors that decide an approval, in one system for each run", async () => {
  const seen: any[] = [];
  const app = await pausedShop({ inspect: (event) => seen.push(event) });
  seen.length = 0;
  await app.resume({ payload: { approved: true } });

  const statesOf = (kind) =>
    seen
      .filter(({ type, actorRef }) => type === "@xstate.snapshot" && actorRef.id.startsWith(kind))
      .map(({ event, snapshot }) => [event.type, snapshot.value]);
  expect(statesOf("interrupt")).toEqual([
    ["xstate.init", "pending"],
    ["approve", "approved"],
    ["redeem", "approved"],
  ]);
  expect(statesOf("tool")).toEqual([
    ["xstate.init", "awaitingApproval"],
    ["carryOver", "approved"],
    ["check", "confirming"],
    ["checked", { executing: "claiming" }],
    ["claimed", { executing: "running" }],
    ["resolve", "done"],
  ]);
  expect(new Set(seen.map(({ rootId }) => rootId)).size).toBe(1);
});
