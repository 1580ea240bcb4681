import { createStore } from "@xstate/store";
import { memoryStore } from "ag-ui-actors";
import { expect, test } from "vitest";
import { collect, ofType, serve, user } from "../support/app.js";

/** A thread on a store that counts the characters which go in and come out. */
async function metered(agent) {
  const inner = memoryStore();
  const chars = { stored: 0, read: 0 };
  const store = Object.fromEntries(
    Object.entries(inner).map(([name, method]) => [
      name,
      async (...args) => {
        const answer = await method(...args);
        if (["admit", "save", "append"].includes(name)) chars.stored += JSON.stringify(args).length;
        else chars.read += JSON.stringify(answer ?? "").length;
        return answer;
      },
    ]),
  );
  const app = await serve({ store, agent });
  async function readBy(work) {
    const before = chars.read;
    await work();
    return chars.read - before;
  }
  /** Runs a turn, and reads none of its events. */
  const turn = async (input) =>
    (
      await app.runtime.run(
        { threadId: app.thread.threadId, runId: crypto.randomUUID(), ...input },
        { scope: "ada" },
      )
    ).outcome;
  return { ...app, chars, readBy, turn };
}

const LARGE = 200_000;
const large = (seed = "") => seed.padEnd(LARGE, "x");
const repeat = async (count, work) => {
  for (let index = 0; index < count; index++) await work(index);
};

test("a large state that changes a little is stored once, and read once", async () => {
  const app = await metered((run) => {
    run.shareState(
      createStore({ context: { ...run.input.state, turns: run.input.messages.length }, on: {} }),
    );
    run.text("ok");
  });
  const page = app.client({ initialState: { doc: large() } });
  let events;
  await repeat(30, async () => (events = await page.say("Edit")));
  expect(app.chars.stored).toBeLessThan(2 * LARGE);
  expect(await app.readBy(app.reload)).toBeLessThan(1.2 * LARGE);
  expect(await app.readBy(() => app.runtime.getMessages(app.thread))).toBeLessThan(0.1 * LARGE);
  expect((await app.reload()).state).toEqual({ doc: large(), turns: 59 });
  expect(
    await collect(app.runtime.attach({ ...app.thread, runId: events[0].runId, after: 1 })),
  ).toEqual(events.slice(1));
});

test("a reload reads only the last of many states", async () => {
  const app = await metered((run) =>
    run.emit({ type: "STATE_SNAPSHOT", snapshot: { doc: large(run.input.runId) } }),
  );
  await repeat(20, () => app.turn({ messages: [user("Rewrite")] }));
  expect(await app.readBy(app.reload)).toBeLessThan(1.2 * LARGE);
});

test("a reload does not read the answers that were regenerated away", async () => {
  const app = await metered((run) => run.text(large(run.input.runId)));
  const question = user("Write");
  await repeat(20, async () => {
    await app.turn({ messages: [question] });
    expect(await app.readBy(app.reload)).toBeLessThan(2.2 * LARGE);
  });
});

test("an agent that restates the whole thread in every run stores each message a few times at most", async () => {
  const app = await metered(({ input, emit }) => {
    const messages = [
      ...input.messages,
      { id: input.runId, role: "assistant", content: "x".repeat(10_000) },
    ];
    emit({ type: "MESSAGES_SNAPSHOT", messages });
    emit({ type: "STATE_SNAPSHOT", snapshot: { messages } });
  });
  const page = app.client();
  let events;
  await repeat(40, async () => (events = await page.say("More")));
  // In the thread, in the state, and in the journal's two events.
  expect(app.chars.stored).toBeLessThan(8 * 40 * 10_000);
  const stored = await collect(app.runtime.attach({ ...app.thread, runId: events[0].runId }));
  expect(stored.slice(1)).toEqual(events.slice(1));
  expect((await app.reload()).messages).toEqual(ofType(events, "MESSAGES_SNAPSHOT")[0].messages);
});

test("a long thread costs its size once, to clients that send little and to readers of pages", async () => {
  const app = await metered((run) => run.text("x".repeat(5000)));
  await repeat(200, () => app.turn({ messages: [user("More")] }));
  const size = 200 * 5000;
  expect(app.chars.stored).toBeLessThan(3 * size);
  expect(
    await app.readBy(() => app.runtime.getMessages({ ...app.thread, limit: 10 })),
  ).toBeLessThan(size / 20);
  async function allPages(cursor?) {
    const page = await app.runtime.getMessages({ ...app.thread, limit: 20, cursor });
    if (page.cursor) await allPages(page.cursor);
  }
  expect(await app.readBy(allPages)).toBeLessThan(1.4 * size);
  expect(await app.readBy(() => Promise.all(Array.from({ length: 20 }, app.reload)))).toBeLessThan(
    1.2 * size,
  );
});
