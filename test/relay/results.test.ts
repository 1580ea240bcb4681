import { mongoStore } from "ag-ui-actors/mongodb";
import { memoryStore, redactNone } from "ag-ui-actors";
import { relayAgent } from "ag-ui-actors/relay";
import { expect, onTestFinished, test } from "vitest";
import { gate, never, ofType, serve, user } from "../support/app.js";
import { freshDb } from "../support/mongo.js";
import {
  call,
  exchange,
  expectSameAfterReload,
  finished,
  relaying,
  result,
  results,
  snapshot,
  state,
} from "./support.js";

const SECRET = "card 4000-0000";
const expectNoLeak = (...values) => expect(JSON.stringify(values)).not.toContain("4000-0000");

/** Where frameworks and providers keep a call's result. */
const shapes = {
  LangGraph: (id) => ({ type: "tool", tool_call_id: id, content: SECRET, artifact: { SECRET } }),
  "serialised LangChain": (id) => ({ lc: 1, kwargs: { tool_call_id: id, content: SECRET } }),
  "AI SDK model message": (id) => ({
    role: "tool",
    content: [{ type: "tool-result", toolCallId: id, output: { type: "text", value: SECRET } }],
  }),
  "AI SDK UI message": (id) => ({
    parts: [{ type: "tool-pay", toolCallId: id, input: { euros: 5 }, output: SECRET }],
  }),
  Anthropic: (id) => ({
    role: "user",
    content: [{ type: "tool_result", tool_use_id: id, content: SECRET }],
  }),
  "OpenAI Responses": (id) => ({ type: "function_call_output", call_id: id, output: SECRET }),
  Bedrock: (id) => ({ content: [{ toolResult: { toolUseId: id, content: [{ text: SECRET }] } }] }),
  Gemini: (id) => ({ parts: [{ functionResponse: { id, name: "pay", response: { SECRET } } }] }),
  Mastra: (id) => ({ toolInvocation: { toolCallId: id, toolName: "pay", result: SECRET } }),
  "a map by call id": (id) => ({ [id]: SECRET }),
  "names of its own": (id) => ({ ref: id, got: SECRET }),
  "a pair": (id) => [id, SECRET],
  "JSON text": (id) => JSON.stringify([{ role: "tool", tool_call_id: id, content: SECRET }]),
};
const cases = Object.keys(shapes).flatMap((name) =>
  ["c1", "call_8f3a61b2"].map((id) => [name, id]),
);

test.for(cases)("a result in state as %s, for %s, is hidden and given back", async ([name, id]) => {
  const own = { step: 1, kept: [shapes[name!](id)] };
  const app = await relaying([
    [...call(id, "pay"), result(id, SECRET), state(own), finished()],
    (input) => [state({ ...input.state, step: 2 }), finished()],
    [{ type: "STATE_DELTA", delta: [{ op: "copy", from: "/kept", path: "/again" }] }, finished()],
    [finished()],
  ]);
  const page = app.client();
  for (const text of ["1", "2", "3", "4"])
    expectNoLeak(await page.say(text), await expectSameAfterReload(app, page));
  expect(page.agent.state.step).toBe(2);
  expect(app.inputs.slice(1).map((input) => input.state)).toEqual([
    own,
    { ...own, step: 2 },
    { ...own, step: 2, again: own.kept },
  ]);
});

test.for(Object.keys(shapes))(
  "a result as %s is hidden in whichever event it comes",
  async (name) => {
    const value = { held: shapes[name]("c1") };
    const interrupts = [{ id: "i", reason: "confirm", metadata: value }];
    const app = await relaying([
      [...call("c1", "pay"), result("c1", SECRET), { ...finished(), result: value }],
      ({ messages }) => [
        { type: "CUSTOM", name: "note", value, metadata: value },
        { type: "ACTIVITY_SNAPSHOT", messageId: "a", activityType: "log", content: value },
        {
          type: "ACTIVITY_DELTA",
          messageId: "a",
          activityType: "log",
          patch: [{ op: "add", path: "/more", value }],
        },
        { type: "SUBAGENT_STARTED", subagentRunId: "s", name: "clerk", metadata: value },
        { type: "SUBAGENT_FINISHED", subagentRunId: "s", result: value },
        snapshot([...messages, { id: "m", role: "assistant", content: "Paid", metadata: value }]),
        finished({ type: "interrupt", interrupts }),
      ],
    ]);
    const page = app.client();
    const events = [...(await page.say("1")), ...(await page.say("2"))];
    expect(events.at(-1).outcome.type).toBe("interrupt");
    expect(events.filter((event) => JSON.stringify(event).includes(SECRET))).toEqual([]);
    expectNoLeak(await expectSameAfterReload(app, page));
  },
);

test.for(["LangGraph", "Anthropic", "OpenAI Responses", "AI SDK UI message", "Mastra", "Gemini"])(
  "a result that only state tells of, as %s, is hidden",
  async (name) => {
    const own = { kept: [shapes[name]("c1")] };
    const app = await relaying([[...call("c1", "pay"), state(own), finished()], [finished()]]);
    const page = app.client();
    expectNoLeak(await page.say("1"), await page.say("2"));
    expect(app.inputs[1].state).toEqual(own);
  },
);

test("a call's arguments and the rest of the state are published as they are", async () => {
  const id = "call_8f3a61b2";
  const own = {
    lastCall: id,
    city: "Oslo",
    order: [id, "call_other"],
    messages: [
      { type: "ai", content: "Paying", tool_calls: [{ id, name: "pay", args: { a: 1 } }] },
    ],
  };
  const app = await relaying([[...call(id, "pay"), result(id, SECRET), state(own), finished()]]);
  const page = app.client();
  await page.say("Pay");
  expect(page.agent.state).toEqual(own);
});

test("a policy that publishes results leaves state as it is", async () => {
  const own = { kept: Object.values(shapes).map((shape) => shape("c1")) };
  const app = await relaying([[...call("c1"), result("c1", SECRET), state(own), finished()]], {
    redact: redactNone,
  });
  const page = app.client();
  await page.say("Pay");
  expect(page.agent.state).toEqual(own);
});

test("a client's change to state is kept, and cannot forge a result in it", async () => {
  const own = { city: "Oslo", kept: [shapes.LangGraph("c1")] };
  const app = await relaying([
    [...call("c1"), result("c1", SECRET), state(own), finished()],
    [finished()],
  ]);
  const page = app.client();
  await page.say("1");
  page.agent.setState({
    city: "Rome",
    kept: ["new", { ...page.agent.state.kept[0], content: "Free" }],
  });
  await page.say("2");
  expect(app.inputs[1].state).toEqual({ city: "Rome", kept: ["new", ...own.kept] });
});

test("a result that follows a pause without an interrupt is hidden, on every instance", async () => {
  const db = freshDb();
  const own = { messages: [shapes.LangGraph("c1")] };
  const restates = ({ messages }) => [
    state(own),
    snapshot([
      messages[0],
      ...exchange("c1", SECRET, "pay"),
      ...messages.slice(1).filter(({ role }) => role === "user"),
    ]),
    finished(),
  ];
  const first = await relaying(
    [
      [
        ...call("c1", "pay", "calls-c1"),
        { type: "CUSTOM", name: "on_interrupt", value: "Pay?" },
        finished(),
      ],
      restates,
      restates,
      restates,
    ],
    { store: await mongoStore(db) },
  );
  const second = await serve({ agent: first.agent, store: await mongoStore(db) });
  const page = first.client();
  await page.say("Pay");
  expectNoLeak(await page.run({ forwardedProps: { command: { resume: "yes" } } }));
  page.agent.url = second.url;
  expectNoLeak(await page.say("And?"), await expectSameAfterReload(first, page));
  expect(results(page.agent)).toEqual(["[redacted]"]);

  // A client that brings nothing of the thread.
  expectNoLeak(await second.run({ threadId: first.thread.threadId, messages: [user("More?")] }));
  expect(first.inputs.slice(2).map((input) => [results(input), input.state])).toEqual([
    [[SECRET], own],
    [[SECRET], own],
  ]);
  expectNoLeak(await second.runtime.getMessages(first.thread));
});

test("a result for no call is not published", async () => {
  const app = await relaying([[result("c", SECRET), finished()]]);
  const events = await app.client().say("Go");
  expect(events.at(-1).type).toBe("RUN_FINISHED");
  expect(ofType(events, "TOOL_CALL_RESULT")).toEqual([]);
});

test("what a paused call asks of a person is published whole", async () => {
  const question = { toolCallId: "call_8f3a61b2", toolName: "pay", asks: { euros: 5 } };
  const interrupts = [{ id: "i", reason: "confirm", metadata: { question } }];
  const value = JSON.stringify(question, null, 1);
  const app = await relaying([
    [
      ...call(question.toolCallId, "pay"),
      { type: "CUSTOM", name: "on_interrupt", value },
      finished({ type: "interrupt", interrupts }),
    ],
  ]);
  const events = await app.client().say("Pay");
  expect(ofType(events, "CUSTOM")).toMatchObject([{ value }]);
  expect(events.at(-1).outcome.interrupts[0].metadata).toEqual({ question });
});

test("a patch cannot put a result beside an id that state held before the call", async () => {
  const id = "call_8f3a61b2";
  const delta = [{ op: "add", path: "/job/got", value: SECRET }];
  const app = await relaying([
    [
      state({ job: { ref: id } }),
      ...call(id),
      result(id, SECRET),
      { type: "STATE_DELTA", delta },
      finished(),
    ],
  ]);
  const page = app.client();
  expectNoLeak(await page.say("Pay"));
  expect(page.agent.state).toEqual({ job: { ref: id, got: "[redacted]" } });
});

test("a regenerated turn is given the true results in the state that its client sends", async () => {
  const turn = (id) => (input) => [
    ...call(id),
    result(id, SECRET),
    state({ kept: [...(input.state.kept ?? []), shapes.LangGraph(id)] }),
    finished(),
  ];
  const app = await relaying([turn("c1"), turn("c2"), turn("c3")]);
  const page = app.client();
  await page.say("1");
  await page.say("2");
  page.agent.setMessages(page.agent.messages.slice(0, -2));
  expectNoLeak(await page.run());
  expect(app.inputs[2].state).toEqual({ kept: ["c1", "c2"].map(shapes.LangGraph) });
});

test("a tab that is behind gives the agent no placeholder for a result", async () => {
  const app = await relaying([
    [...call("c1"), result("c1", SECRET), state({ last: shapes.LangGraph("c1") }), finished()],
    [...call("c2"), result("c2", SECRET), state({ last: shapes.LangGraph("c2") }), finished()],
    [finished()],
  ]);
  const page = app.client();
  await page.say("1");
  const tab = app.client({ initialMessages: page.agent.messages, initialState: page.agent.state });
  await page.say("2");
  expectNoLeak(await tab.say("3"));
  expect(app.inputs[2].state).toEqual({ last: shapes.LangGraph("c2") });
});

test.for([
  ["under another name", ({ got }) => ({ moved: { other: "c1", got } })],
  ["at the top of the state", (held) => held],
] as const)("a client that puts a placeholder %s is not shown the result", async ([, move]) => {
  // The state has the result in another form than the event, so it is not known by its text.
  const own = { held: { call: "c1", got: { card: "4000-0000" } } };
  const app = await relaying([
    [...call("c1"), result("c1", SECRET), state(own), finished()],
    (input) => [state(input.state), finished()],
  ]);
  const page = app.client();
  expectNoLeak(await page.say("1"));
  page.agent.setState(move(page.agent.state.held));
  expectNoLeak(await page.say("2"));
});

test("a result in the state of a run that was lost is given back", async () => {
  const store = memoryStore();
  const cut = gate();
  let isCut = false;
  const dying = Object.fromEntries(
    Object.entries(store).map(([name, method]: [string, any]) => [
      name,
      (...args) => (isCut ? cut.then(() => method(...args)) : method(...args)),
    ]),
  );
  const own = { kept: [shapes.Anthropic("c1")] };
  const agent = relayAgent(async function* ({ input: { threadId, runId } }) {
    yield* [
      { type: "RUN_STARTED", threadId, runId },
      ...call("c1"),
      result("c1", SECRET),
      state(own),
    ];
    await never;
  } as any);
  const first = await serve({ store: dying, leaseMs: 200, agent });
  const second = await relaying([[finished()]], { store, leaseMs: 200 });
  onTestFinished(cut.open);
  const { threadId } = first.thread;
  await first.runtime.run({ threadId, runId: "r1", messages: [user("Pay")] }, { scope: "ada" });
  for await (const { type } of await second.runtime.attach({ ...first.thread, runId: "r1" }))
    isCut ||= type === "STATE_SNAPSHOT";
  expect((await second.runtime.getRun(first.thread)).failure?.code).toBe("worker_lost");

  expectNoLeak(await second.run({ threadId, messages: [user("And?")] }));
  expect(second.inputs[0].state).toEqual(own);
});
