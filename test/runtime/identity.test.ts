import { ConflictError, memoryStore, NotFoundError } from "ag-ui-actors";
import { mongoStore } from "ag-ui-actors/mongodb";
import { describe, expect, test } from "vitest";
import { collect, gate, never, serve, textOf, typesOf, user } from "../support/app.js";
import { freshDb } from "../support/mongo.js";

const stores = { memory: memoryStore(), mongodb: await mongoStore(freshDb()) };
const hello = { runId: "r1", messages: [user("Hi", "u1")] };

describe.for(Object.entries(stores))("on %s", ([, store]) => {
  test("a plain reply is eight events", async () => {
    const app = await serve({ store, agent: ({ text }) => ["Hel", "", "lo"].forEach(text) });
    expect(typesOf(await app.client().say("Hi")).join(" ")).toBe(
      "RUN_STARTED STEP_STARTED TEXT_MESSAGE_START TEXT_MESSAGE_CONTENT TEXT_MESSAGE_CONTENT " +
        "TEXT_MESSAGE_END STEP_FINISHED RUN_FINISHED",
    );
  });

  test("a repeated request replays the ending, and neither runs nor changes anything", async () => {
    let runs = 0;
    const app = await serve({ store, agent: (run) => run.text(`Run ${++runs}`) });
    const input = { ...hello, state: { cart: 1 } };
    const first = await app.run(input);
    await app.run({ messages: [user("Later")] });
    const record = await app.runtime.getRun({ ...app.thread, runId: "r1" });

    const replay = await app.run(input);
    expect(replay).toEqual([
      first[0],
      { type: "STATE_SNAPSHOT", snapshot: { cart: 1 } },
      first.at(-1),
    ]);
    expect(runs).toBe(2);
    expect(await app.runtime.getRun({ ...app.thread, runId: "r1" })).toEqual(record);
  });

  test("a live duplicate is refused without disturbing the run, and so is a changed body", async () => {
    const release = gate();
    const app = await serve({ store, agent: async (run) => run.text(await release) });
    const first = app.run(hello);
    await expect.poll(() => app.runtime.getRun(app.thread)).toMatchObject({ status: "started" });

    await expect(app.run(hello)).rejects.toMatchObject({
      code: "run_active",
      status: 409,
      details: { runId: "r1" },
    });
    const changed = { ...hello, messages: [user("Other", "u1")] };
    await expect(app.run(changed)).rejects.toMatchObject({ code: "run_conflict" });
    release.open("Done");
    expect(textOf(await first)).toBe("Done");
    await expect(app.run(changed)).rejects.toBeInstanceOf(ConflictError);
  });

  test("equal ids in another scope are another run, and unseen from it", async () => {
    const app = await serve({ store, agent: (run) => run.text(run.scope) });
    await app.run(hello);
    const foreign = { ...app.thread, scope: "bob", runId: "r1" };
    const { runtime } = app;
    for (const method of ["getRun", "attach", "connect", "cancel", "recover", "deleteThread"]) {
      await expect(runtime[method](foreign)).rejects.toBeInstanceOf(NotFoundError);
    }
    expect(textOf(await app.run(hello, { scope: "bob" }))).toBe("bob");
  });

  test("a new run cancels the live one and starts after its outcome", async () => {
    const seen: string[] = [];
    const app = await serve({
      store,
      async agent({ input, text }) {
        text("Thinking");
        if (input.runId === "r1") await never;
        seen.push((await app.runtime.getRun({ ...app.thread, runId: "r1" })).status);
      },
    });
    const first = app.run(hello);
    await expect.poll(() => app.runtime.getRun(app.thread)).toMatchObject({ status: "started" });
    await expect(app.run({}, { onBusyThread: "reject" })).rejects.toMatchObject({
      code: "thread_busy",
    });

    await app.run({ messages: [user("Never mind")] });
    expect((await first).at(-1)).toMatchObject({
      outcome: { type: "cancelled" },
      metadata: { "ag-ui-actors": { reason: "superseded" } },
    });
    expect(seen).toEqual(["cancelled"]);
  });

  test("racing runs on one thread never overlap", async () => {
    let live = 0;
    let most = 0;
    const app = await serve({
      store,
      async agent({ signal }) {
        most = Math.max(most, ++live);
        signal.addEventListener("abort", () => live--);
        await never;
      },
    });
    const streams = await Promise.all(
      Array.from({ length: 10 }, (_, n) =>
        app.runtime.run(
          { threadId: app.thread.threadId, runId: `r${n}`, messages: [] },
          { scope: "ada" },
        ),
      ),
    );
    await app.runtime.cancel(app.thread);
    const outcomes = await Promise.all(streams.map(({ outcome }) => outcome));
    expect(outcomes.map(({ turn }) => turn).sort((a, b) => a - b)).toEqual([
      1, 2, 3, 4, 5, 6, 7, 8, 9, 10,
    ]);
    expect(most).toBe(1);
  });

  test("only the requester gets its whole input back", async () => {
    const app = await serve({ store, agent: (run) => run.text("Hello") });
    const page = app.client();
    await page.say("First");
    const [started] = await page.say("Second", { forwardedProps: { token: "secret" } });
    expect(started.input).toMatchObject({
      forwardedProps: { token: "secret" },
      messages: { length: 3 },
    });

    const [stored] = await collect(app.runtime.attach({ ...app.thread, runId: started.runId }));
    expect(stored.input).toEqual({
      threadId: started.threadId,
      runId: started.runId,
      messages: [started.input.messages[2]],
    });
  });
});

test("ids of the greatest length still make a conversation", async () => {
  const app = await serve({
    agent: (run) => run.toolCall({ name: "n".repeat(300), id: "c".repeat(300) }).write("{}"),
  });
  const page = app.client();
  await page.say("One", { runId: "r".repeat(255) });
  expect((await page.say("Two")).at(-1).outcome).toEqual({ type: "success" });
});
