import { memoryStore } from "ag-ui-actors";
import { mongoStore } from "ag-ui-actors/mongodb";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { gate, never, pausedShop, serve, user } from "../support/app.js";
import { freshDb } from "../support/mongo.js";

const stores = { memory: memoryStore(), mongodb: await mongoStore(freshDb()) };
const contents = ({ messages }) => messages.map(({ content }) => content);

async function request(app, path, { user: scope = "ada", body, ...init }: any = {}) {
  const headers = { "x-user": scope, "content-type": "application/json" };
  const response = await fetch(`${app.url}threads${path}`, {
    headers,
    body: body && JSON.stringify(body),
    ...init,
  });
  return { status: response.status, body: await response.json() };
}

describe.for(Object.entries(stores))("on %s", ([, store]) => {
  test("pages of messages add up to a reload, whatever the turns did", async () => {
    const agent = ({ input: { messages, forwardedProps }, emit, text }) => {
      const at = forwardedProps.at % messages.length;
      const rewritten = {
        remove: messages.toSpliced(at, 1),
        replace: messages.with(at, { ...messages[at], content: "changed" }),
      };
      if (forwardedProps.does in rewritten)
        emit({ type: "MESSAGES_SNAPSHOT", messages: rewritten[forwardedProps.does] });
      if (forwardedProps.does !== "silent") text("x".repeat(forwardedProps.at * 2000 + 1));
    };
    const app = await serve({ store, agent });
    const turn = fc.record({
      does: fc.constantFrom("say", "say", "silent", "remove", "replace", "branch"),
      at: fc.nat(30),
    });
    const property = fc.asyncProperty(
      fc.array(turn, { minLength: 1, maxLength: 14 }),
      fc.integer({ min: 1, max: 7 }),
      async (turns, limit) => {
        const page = app.client({ threadId: crypto.randomUUID() });
        for (const { does, at } of turns) {
          const asked = page.agent.messages.findLastIndex(
            ({ role }, index) => role === "user" && index <= at,
          );
          if (does === "branch" && asked >= 0)
            page.agent.setMessages(page.agent.messages.slice(0, asked + 1));
          else page.agent.addMessage(user(does));
          await page.run({ forwardedProps: { does, at } });
        }
        const pages: any[] = [];
        let cursor: string | undefined;
        do {
          const read = await app.runtime.getMessages({
            scope: "ada",
            threadId: page.agent.threadId,
            limit,
            cursor,
          });
          pages.unshift(read.messages);
          ({ cursor } = read);
        } while (cursor);
        expect(pages.flat()).toEqual(page.agent.messages);
        expect(pages.slice(1).filter(({ length }) => length !== limit)).toEqual([]);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 25 });
  });

  test("later pages stay with the thread that the first was read from", async () => {
    const app = await serve({ store, agent: (run) => run.text("ok") });
    for (const text of ["A", "B"]) await app.run({ messages: [user(text, text)] });
    const path = `/${app.thread.threadId}/messages?limit=2`;
    const { body: first } = await request(app, path);
    await app.run({ messages: [user("Edited", "A")] });
    const { body: second } = await request(app, `${path}&cursor=${first.cursor}`);
    expect([contents(first), contents(second), second.cursor]).toEqual([
      ["B", "ok"],
      ["A", "ok"],
      undefined,
    ]);
    expect(await request(app, `${path}&cursor=x`)).toMatchObject({
      status: 400,
      body: { member: "cursor" },
    });
    expect((await request(app, path, { user: "bob" })).status).toBe(404);
  });

  test("true results are for the host alone", async () => {
    const app = await pausedShop({ store });
    await app.page.answer();
    expect(contents(await app.runtime.getMessages({ ...app.thread, unredacted: true }))[2]).toBe(
      "Refunded A1",
    );
    expect(
      contents((await request(app, `/${app.thread.threadId}/messages?unredacted=true`)).body)[2],
    ).toBe("[redacted]");
  });

  test("a thread is listed under its first words until it is given a title", async () => {
    const app = await serve({ store, agent: () => {} });
    const scope = crypto.randomUUID();
    const listed = async () =>
      (await request(app, "", { user: scope })).body.threads.map(({ title, metadata }) => [
        title,
        metadata,
      ]);
    const patch = (body, who: string = scope) =>
      request(app, `/${app.thread.threadId}`, { method: "PATCH", body, user: who });
    await app.run(
      { messages: [user([{ type: "text", text: `  Where is\n my ${"😀".repeat(99)}` }])] },
      { scope },
    );
    const firstWords = `Where is my ${"😀".repeat(68)}`;
    expect(await listed()).toEqual([[firstWords, {}]]);

    const metadata = { "$a.b": ["\u0000\ud800"] };
    expect((await patch({ title: "Order" })).body).toMatchObject({ title: "Order", metadata: {} });
    await patch({ metadata });
    await app.run({ messages: [user("More")] }, { scope });
    expect(await listed()).toEqual([["Order", metadata]]);
    await patch({ title: null });
    expect(await listed()).toEqual([[firstWords, metadata]]);

    const bad = [
      { title: 1 },
      { title: "x".repeat(501) },
      { metadata: [] },
      { titel: "x" },
      [],
      { metadata: { x: "x".repeat(17_000) } },
    ];
    const statuses = await Promise.all([
      ...bad.map((body) => patch(body)),
      patch({ title: "Mine" }, "bob"),
    ]);
    expect(statuses.map(({ status }) => status)).toEqual([400, 400, 400, 400, 400, 413, 404]);
    expect(await listed()).toEqual([[firstWords, metadata]]);
  });

  test("deleting a scope ends its runs and erases its threads, and no others", async () => {
    const started = gate();
    const app = await serve({ store, agent: () => {} });
    const [scope, other] = [crypto.randomUUID(), crypto.randomUUID()];
    for (let index = 0; index < 45; index++) await app.run({ threadId: `t${index}` }, { scope });
    await app.run({ threadId: "t1" }, { scope: other });
    const live = app.run({}, { scope, agent: () => (started.open(), never) });
    await started;
    await app.runtime.deleteScope(scope);
    expect((await live).at(-1).outcome).toEqual({ type: "cancelled" });
    expect((await app.runtime.listThreads({ scope })).threads).toEqual([]);
    expect((await app.runtime.listThreads({ scope: other })).threads).toHaveLength(1);
  });
});
