import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { memoryStore } from "ag-ui-actors";
import { mongoStore } from "ag-ui-actors/mongodb";
import { BSON } from "mongodb";
import { expect, test } from "vitest";
import { serve, user } from "../support/app.js";
import { freshDb } from "../support/mongo.js";
import { call, exchange, finished, relaying, result, says, snapshot, state } from "./support.js";

const empty = (count) => Array.from({ length: count }, () => [finished()]);
const threadIds = ({ inputs }) => inputs.map(({ threadId }) => threadId);

test("two users with one thread id get two upstream threads, each the same on any instance", async () => {
  const store = memoryStore();
  const app = await relaying(empty(4), { store });
  const second = await serve({ agent: app.agent, store });
  for (const instance of [app, second]) {
    for (const scope of ["ada", "bob"])
      await instance.client({ scope, threadId: "order-17" }).say("Hi");
  }
  const [ada, bob, ...later] = threadIds(app);
  expect(ada).toMatch(/^[\da-f]{8}-[\da-f]{4}-8[\da-f]{3}-8[\da-f]{3}-[\da-f]{12}$/);
  expect(bob).not.toBe(ada);
  expect(later).toEqual([ada, bob]);
});

test("a deleted thread does not come back from upstream", async () => {
  const app = await relaying(empty(2));
  await app.client().say("Hi");
  await app.runtime.deleteThread(app.thread);
  await app.client().say("Hi");
  expect(new Set(threadIds(app)).size).toBe(2);
});

test("a thread that began under format 1 keeps the client's id", async () => {
  const file = readFileSync(new URL("../formats/format-1.json.gz", import.meta.url));
  const { collections } = BSON.EJSON.parse(gunzipSync(file).toString(), { relaxed: false });
  const db = freshDb();
  for (const [name, documents] of Object.entries<any>(collections))
    await db.collection(name).insertMany(documents);
  const app = await relaying(empty(2), { store: await mongoStore(db) });
  for (const text of ["One", "Two"])
    await app.run({ threadId: "answered", messages: [user(text)] });
  expect(threadIds(app)).toEqual(["answered", "answered"]);
});

test("the host may name the upstream thread", async () => {
  const threadId = ({ scope, input }) => `${scope}/${input.threadId}`;
  const app = await relaying(empty(1), { relay: { threadId } });
  await app.client({ threadId: "order-17" }).say("Hi");
  expect(threadIds(app)).toEqual(["ada/order-17"]);
});

test("stored bytes grow with the thread, though every run restates all of it", async () => {
  const inner = memoryStore();
  let stored = 0;
  const store = Object.fromEntries(
    Object.entries(inner).map(([name, method]: [string, any]) => [
      name,
      (...args) => {
        if (/^(admit|save|append)/.test(name)) stored += JSON.stringify(args).length;
        return method(...args);
      },
    ]),
  );
  // Like LangGraph, it keeps its own copy, and sends that as state and as messages.
  const own: any[] = [];
  function turn({ messages }) {
    const id = `call_${own.length}_of_many`;
    const [caller, answer] = exchange(id, id.padEnd(1000, "r")) as any[];
    const reply = { id: `reply_${id}`, role: "assistant", content: id.padEnd(1000, "a") };
    own.push(messages.at(-1), caller, answer, reply);
    return [
      ...call(id, "search", caller.id),
      result(id, answer.content),
      state({ messages: own.slice(0, -1) }),
      says(reply.id, reply.content),
      state({ messages: own }),
      snapshot(own),
      finished(),
    ];
  }
  const app = await relaying(Array(80).fill(turn), { store });
  const page = app.client();
  const totals: number[] = [];
  for (let count = 1; count <= 80; count++) {
    page.agent.addMessage(user(`Question ${count}`));
    await page.agent.runAgent();
    if (count % 40 === 0) totals.push(stored);
  }
  expect(page.agent.messages).toHaveLength(320);
  // Copies of the thread would make it four times as much.
  expect(totals[1]! / totals[0]!).toBeLessThan(2.3);
});
