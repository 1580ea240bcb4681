import { createStore } from "@xstate/store";
import fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { ofType, serve } from "../support/app.js";

test("a shared store gives a snapshot, then minimal patches, and its last state is recorded", async () => {
  const app = await serve({
    async agent(run) {
      const context = z
        .object({ items: z.array(z.string()), note: z.string() })
        .parse(run.input.state);
      const add = (state, { item }) => ({ ...state, items: [...state.items, item] });
      const cart = run.shareState(
        createStore({ context, on: { add, touch: (state) => ({ ...state }) } }),
      );
      cart.trigger.add({ item: "by agent" });
      cart.trigger.touch();
      run.toolCall({ name: "add" });
      await run.runTools({
        add: { inputSchema: z.object({}), execute: () => cart.trigger.add({ item: "by tool" }) },
      });
    },
  });
  const page = app.client({ initialState: { items: [], note: "kept" } });
  const events = await page.say("Add");
  const final = { items: ["by agent", "by tool"], note: "kept" };
  expect(ofType(events, "STATE_SNAPSHOT")).toHaveLength(1);
  expect(ofType(events, "STATE_DELTA").map(({ delta }) => delta)).toEqual([
    [{ op: "add", path: "/items/0", value: "by agent" }],
    [{ op: "add", path: "/items/1", value: "by tool" }],
  ]);
  expect(page.agent.state).toEqual(final);
  expect((await app.reload()).state).toEqual(final);
  expect((await app.run(events[0].input))[1].snapshot).toEqual(final);
});

test("after any sequence of states, the stock client holds the last", async () => {
  let states: any[] = [];
  const app = await serve({
    agent(run) {
      const store = run.shareState(
        createStore({ context: {}, on: { set: (_, { next }: any) => next } }),
      );
      for (const next of states) store.trigger.set({ next });
    },
  });
  const key = fc.constantFrom(
    "a",
    "b",
    "a/b",
    "~0",
    "",
    "constructor",
    "prototype",
    "toJSON",
    "length",
    "hasOwnProperty",
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 0, "x", true),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(key, tie("value"), { maxKeys: 3 }),
    ),
  }));
  const property = fc.asyncProperty(
    fc.array(fc.dictionary(key, value), { minLength: 1, maxLength: 4 }),
    async (generated) => {
      states = JSON.parse(JSON.stringify(generated));
      const page = app.client({ threadId: crypto.randomUUID() });
      await page.run();
      expect(JSON.parse(JSON.stringify(page.agent.state))).toEqual(states.at(-1));
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 200 });
});

test("a resume without history or state continues with the thread's", async () => {
  const question = { name: "q", message: "?", schema: z.boolean() };
  const seen: unknown[] = [];
  const app = await serve({ agent: (run) => (seen.push(run.input.state), run.ask(question)) });
  const [{ id }] = (await app.run({ state: { step: 2 } })).at(-1).outcome.interrupts;
  await app.run({ resume: [{ interruptId: id, status: "cancelled" }] });
  expect(seen).toEqual([{ step: 2 }, { step: 2 }]);
});

test("a change whose patch would be longer than the state is sent as a snapshot", async () => {
  const rows = Array.from({ length: 1000 }, (_, index) => index);
  const on = { shift: (state) => ({ rows: state.rows.slice(1) }) };
  const app = await serve({
    agent: (run) => run.shareState(createStore({ context: { rows }, on })).trigger.shift(),
  });
  const events = await app.run({});
  expect(ofType(events, "STATE_SNAPSHOT").map(({ snapshot }) => snapshot.rows.length)).toEqual([
    1000, 999,
  ]);
});
