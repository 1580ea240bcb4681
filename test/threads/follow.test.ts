import { mongoStore } from "ag-ui-actors/mongodb";
import { checkStream } from "ag-ui-actors/testing";
import { expect, onTestFinished, test } from "vitest";
import { gate, never, ofType, serve, textOf, user } from "../support/app.js";
import { freshDb } from "../support/mongo.js";

const store = await mongoStore(freshDb());
const echo = (run) => run.text(`<${run.input.messages.at(-1).content}>`);

/** Reads a stream in the background. */
async function reading(opening) {
  const stream = await opening;
  const events: any[] = [];
  onTestFinished(() => stream.close());
  return {
    events,
    done: stream.pipe((batch) => void events.push(...batch.events.map((json) => JSON.parse(json)))),
  };
}

test("a follower on another instance gets every run, from before the thread exists until it is erased", async () => {
  const [a, b] = [await serve({ store, agent: echo }), await serve({ store })];
  const { events, done } = await reading(b.runtime.connect({ ...a.thread, follow: true }));
  for (const text of ["A", "B", "C"]) await a.run({ messages: [user(text)] });
  await expect.poll(() => textOf(events)).toBe("<A><B><C>");
  expect(ofType(events, "MESSAGES_SNAPSHOT")).toEqual([]);
  await a.runtime.deleteThread(a.thread);
  await done;
  checkStream(events, { threadId: a.thread.threadId });
  expect(events.at(-1).code).toBe("thread_deleted");
});

test("one that returns gets only the runs that it missed, and ends when the runtime closes", async () => {
  const app = await serve({ store, agent: echo });
  for (const text of ["A", "B", "C"]) await app.run({ runId: text, messages: [user(text)] });
  const { events, done } = await reading(
    app.runtime.connect({ ...app.thread, follow: true, since: "A" }),
  );
  await expect.poll(() => textOf(events)).toBe("<B><C>");
  await app.runtime.close();
  await done;
  checkStream(events);
  expect(ofType(events, "RUN_STARTED").map(({ input }) => input.messages[0].content)).toEqual([
    "B",
    "C",
  ]);
});

test("another scope's follower sees nothing of the thread", async () => {
  const app = await serve({ store, agent: echo });
  const bob = await reading(app.runtime.connect({ ...app.thread, scope: "bob", follow: true }));
  await app.run({ messages: [user("Private")] });
  await app.run({ messages: [user("Own")] }, { scope: "bob" });
  await expect.poll(() => textOf(bob.events)).toBe("<Own>");
  expect(JSON.stringify(bob.events)).not.toContain("Private");
});

test("queries for remote viewers do not grow with their number", async () => {
  const queries = { listMarks: 0, readJournals: 0, others: 0 };
  const counted = Object.fromEntries(
    Object.entries(store).map(([name, method]) => [
      name,
      (...args) => (queries[name in queries ? name : "others"]++, method(...args)),
    ]),
  );
  const release = gate();
  const a = await serve({
    store,
    agent: async (run) => (run.text("Half"), await release, run.text(" whole"), never),
  });
  const b = await serve({ store: counted, leaseMs: 600_000 });
  const viewers = await Promise.all(
    Array.from({ length: 120 }, async (_, index) => {
      const thread = { scope: `user ${index}`, threadId: "t" };
      if (index % 2)
        await a.runtime.run({ threadId: "t", runId: "r", messages: [] }, { scope: thread.scope });
      return reading(b.runtime.connect({ ...thread, follow: true }));
    }),
  );
  const shown = (text) =>
    expect
      .poll(() => viewers.filter(({ events }) => textOf(events) === text).length, {
        timeout: 10_000,
      })
      .toBe(60);
  await shown("Half");
  Object.assign(queries, { listMarks: 0, readJournals: 0, others: 0 });
  release.open();
  await shown("Half whole");
  await expect.poll(() => queries.readJournals, { timeout: 10_000 }).toBeGreaterThan(4);
  expect(queries.others).toBe(0);
  expect(queries.listMarks + queries.readJournals).toBeLessThan(60);
});
