import { memoryStore } from "ag-ui-actors";
import { mongoStore } from "ag-ui-actors/mongodb";
import { describe, expect, test } from "vitest";
import {
  collect,
  gate,
  ofType,
  pausedShop,
  serve,
  shop,
  testClock,
  textOf,
  typesOf,
  user,
} from "../support/app.js";
import { freshDb } from "../support/mongo.js";

const stores = { memory: memoryStore(), mongodb: await mongoStore(freshDb()) };
const contents = ({ messages }) => messages.map(({ content }) => content);

function counting() {
  let runs = 0;
  return (run) => ["An", "sw", "er ", String(++runs)].forEach(run.text);
}

describe.for(Object.entries(stores))("on %s", ([, store]) => {
  test("a reload gives what the client holds, in events that do not grow with tokens", async () => {
    const app = await serve({ store, agent: counting() });
    const page = app.client({ initialState: { "a.b": { $set: "\u0000\ud800" } } });
    for (const text of ["One", "Two", "Three"]) await page.say(text);
    const { events, messages, state } = await app.reload();
    expect(messages).toEqual(page.agent.messages);
    expect(state).toEqual(page.agent.state);
    expect(typesOf(events)).toEqual([
      "RUN_STARTED",
      "MESSAGES_SNAPSHOT",
      "STATE_SNAPSHOT",
      "RUN_FINISHED",
    ]);
  });

  test("a regenerated answer replaces the old one, and an edit replaces all that follows", async () => {
    const app = await serve({ store, agent: counting() });
    const page = app.client();
    await page.say("One");
    await page.say("Two");
    page.agent.setMessages(page.agent.messages.slice(0, 3));
    await page.run();
    expect(contents(await app.reload())).toEqual(["One", "Answer 1", "Two", "Answer 3"]);

    page.agent.setMessages([page.agent.messages[0]!].map((first) => user("One, edited", first.id)));
    await page.run();
    expect(contents(await app.reload())).toEqual(["One, edited", "Answer 4"]);
    expect((await app.reload()).messages).toEqual(page.agent.messages);
  });

  test("a client that sends only recent messages keeps its whole thread", async () => {
    const app = await serve({ store, agent: counting() });
    const page = app.client();
    for (const text of ["One", "Two", "Three"]) {
      page.agent.setMessages(page.agent.messages.slice(-2));
      await page.say(text);
    }
    expect(contents(await app.reload())).toEqual([
      "One",
      "Answer 1",
      "Two",
      "Answer 2",
      "Three",
      "Answer 3",
    ]);
  });

  test("an edit of the first of a few recent messages keeps what came before", async () => {
    const app = await serve({ store, agent: counting() });
    const page = app.client();
    await page.say("One");
    await page.say("Two");
    await app.run({ messages: [user("Edited", page.agent.messages[2]!.id)] });
    expect(contents(await app.reload())).toEqual(["One", "Answer 1", "Edited", "Answer 3"]);
  });

  test("a resume stores the same thread whether it carries the history or not", async () => {
    const threads: any[] = [];
    for (const input of [{}, { messages: [] }]) {
      const app = await pausedShop({ store });
      await app.resume({}, input);
      threads.push({ shown: contents(await app.reload()), prompt: app.model.calls[1]!.prompt });
    }
    expect(threads[0].shown).toEqual(["Refund A1", undefined, "[redacted]", "Done"]);
    expect(threads[1]).toEqual(threads[0]);
  });

  test("neither an empty input nor an old resume takes anything from the thread", async () => {
    const app = await pausedShop({ store });
    await app.page.answer();
    await app.page.say("Thanks");
    const before = contents(await app.reload());
    await app.run({ messages: [] });
    await app.run(
      { resume: [{ interruptId: app.interrupt.id, status: "resolved" }] },
      {},
      { history: app.page.agent.messages },
    );
    expect(contents(await app.reload()).slice(0, before.length)).toEqual(before);
  });

  test("a frontend call's result is kept where the client puts it, next to the call", async () => {
    const app = await shop({ store, script: [[{ tool: "pick" }, "Pick one"], "Done"] });
    const page = app.client();
    const offered = { tools: [{ name: "pick", description: "Pick" }] };
    await page.say("Go", offered);
    page.agent.messages.splice(2, 0, {
      id: "picked",
      role: "tool",
      toolCallId: "call-1",
      content: "Blue",
    });
    await page.run(offered);
    expect((await app.reload()).messages).toEqual(page.agent.messages);
  });

  test("a reload during a run restates the thread, then follows the run to its end", async () => {
    const [reached, release] = [gate(), gate()];
    const app = await serve({ store, agent: counting() });
    const page = app.client();
    await page.say("One");
    const agent = async (run) => (
      run.text("Half "),
      reached.open(),
      await release,
      run.text("whole")
    );
    const running = app.run({ messages: [...page.agent.messages, user("Two")] }, { agent });
    await reached;
    const stream = await app.runtime.connect(app.thread);
    release.open();
    const events = await collect(stream);
    expect(contents(ofType(events, "MESSAGES_SNAPSHOT")[0])).toEqual(["One", "Answer 1", "Two"]);
    expect(textOf(events)).toBe("Half whole");
    expect(events.at(-1)).toEqual((await running).at(-1));
  });

  test("a run that ends while its thread is being read is not told twice", async () => {
    const release = gate();
    let running;
    const readTurns = async (...args) => (
      release.open(),
      await running,
      (store as any).readTurns(...args)
    );
    const app = await serve({
      store: { ...store, readTurns },
      agent: async (run) => (await release, run.text("Once")),
    });
    running = app.run({ messages: [user("Hi")] });
    await expect.poll(() => app.runtime.getRun(app.thread)).toMatchObject({ status: "started" });
    const reloaded = await app.reload();
    expect([contents(reloaded), textOf(reloaded.events)]).toEqual([["Hi"], "Once"]);
  });

  test("threads and runs are listed by page, most recent first", async () => {
    const clock = testClock();
    const { run, runtime } = await serve({ store, clock, agent: () => {} });
    const scope = "lister";
    for (const [index, threadId] of ["a", "b", "c", "a"].entries()) {
      clock.advance(1);
      await run({ threadId, runId: `r${index}` }, { scope });
    }
    const first = await runtime.listThreads({ scope, limit: 2 });
    const second = await runtime.listThreads({ scope, limit: 2, cursor: first.cursor });
    expect([...first.threads, ...second.threads].map(({ runId }) => runId)).toEqual([
      "r3",
      "r2",
      "r1",
    ]);
    expect(second.cursor).toBeUndefined();

    const { runs, cursor } = await runtime.listRuns({ scope, threadId: "a", limit: 1 });
    const earlier = await runtime.listRuns({ scope, threadId: "a", cursor });
    expect([...runs, ...earlier.runs].map(({ runId }) => runId)).toEqual(["r3", "r0"]);
    await expect(runtime.listThreads({ scope, cursor: "x" })).rejects.toMatchObject({
      details: { member: "cursor" },
    });
  });

  test("deleting a thread cancels its run, and a tool that ends later leaves nothing", async () => {
    const [started, release] = [gate(), gate()];
    const written: any[] = [];
    const putCalls = async (calls) => void (await store.putCalls(calls), written.push(...calls));
    const app = await pausedShop({
      store: { ...store, putCalls },
      refund: { execute: () => (started.open(), release) },
    });
    const resumed = app.resume();
    await started;
    await app.runtime.deleteThread(app.thread);
    expect((await resumed).at(-1).outcome).toEqual({ type: "cancelled" });

    release.open("Late");
    await expect.poll(() => written.at(-1).result?.content).toBe("Late");
    await expect.poll(() => store.listCallIds(written[0])).toEqual([]);
    await expect(app.runtime.connect(app.thread)).rejects.toMatchObject({ code: "not_found" });
  });
});
