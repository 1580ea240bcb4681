import { expect, test } from "vitest";
import { ofType } from "../support/app.js";
import {
  call,
  exchange,
  expectSameAfterReload,
  finished,
  relaying,
  result,
  results,
  snapshot,
} from "./support.js";

const interrupt = {
  id: "i1",
  reason: "tool_call",
  toolCallId: "c",
  responseSchema: { type: "boolean" },
};
const paused = [...call("c", "pay"), finished({ type: "interrupt", interrupts: [interrupt] })];

test("a relayed agent's results are redacted for clients and restored for it", async () => {
  const app = await relaying([
    [...call("c"), result("c", "secret"), finished()],
    [...call("c"), result("c", "another"), finished()],
    [finished()],
  ]);
  const page = app.client();
  for (const text of ["One", "Two", "Three"]) await page.say(text);
  expect(results(page.agent)).toEqual(["[redacted]", "[redacted]"]);
  expect(results(app.inputs[2])).toEqual(["secret", "another"]);
});

test("a message snapshot is redacted too, and keeps what the agent was not shown", async () => {
  const unstreamed = {
    id: "a2",
    role: "assistant",
    toolCalls: [{ id: "d", type: "function", function: { name: "search", arguments: "{}" } }],
  };
  const snapshot = ({ messages }) => [
    {
      type: "MESSAGES_SNAPSHOT",
      messages: [
        ...messages,
        { id: "r", role: "reasoning", content: "secret" },
        unstreamed,
        { id: "t2", role: "tool", toolCallId: "d", content: "secret too", error: "secret" },
      ],
    },
    finished(),
  ];
  const app = await relaying([
    [...call("c"), result("c", "secret"), finished()],
    snapshot,
    [finished()],
  ]);
  const page = app.client({ initialMessages: [{ id: "s", role: "system", content: "Mine" }] });
  await page.say("One");
  expect(JSON.stringify(await page.say("Two"))).not.toContain("secret");
  expect(page.agent.messages[0]!.id).toBe("s");
  expect((await app.reload()).messages.map(({ id }) => id)).toEqual(
    page.agent.messages.map(({ id }) => id),
  );
  await page.say("Three");
  expect(results(app.inputs[2])).toEqual(["secret", "secret too"]);
});

test("an answer to its interrupt is checked against the schema and passed on once", async () => {
  const app = await relaying([
    paused,
    [...call("c", "pay"), result("c", "paid"), new Error("down")],
    [finished()],
  ]);
  const page = app.client();
  expect((await page.say("Pay")).at(-1).outcome.interrupts).toEqual([
    { ...interrupt, expiresAt: expect.any(String) },
  ]);
  await expect(page.answer({ payload: "yes" })).rejects.toMatchObject({ status: 409 });
  page.agent.addMessage({ id: "decision", role: "tool", toolCallId: "c", content: "true" });

  expect(ofType(await page.answer({ payload: true }), "TOOL_CALL_RESULT")).toMatchObject([
    { messageId: "decision" },
  ]);
  await page.answer({ payload: true });
  expect(app.inputs.map(({ resume }) => resume.length)).toEqual([0, 1, 0]);
  expect(app.inputs.map(results)).toEqual([[], [], ["paid"]]);
});

test("an answer that is sent twice never answers its next question of the same id", async () => {
  const app = await relaying([paused, paused, [result("c", "paid"), finished()]]);
  const page = app.client();
  await page.say("Pay");
  const [next] = (await page.answer({ payload: true })).at(-1).outcome.interrupts;
  const resume = [{ interruptId: "i1", status: "resolved", payload: true }];
  expect((await app.run({ resume })).at(-1).outcome.interrupts).toEqual([next]);
  expect(app.inputs).toHaveLength(2);
  await page.answer({ payload: false });
  expect(app.inputs[2].resume).toEqual([{ interruptId: "i1", status: "resolved", payload: false }]);
});

test.for([[[]], [[result("c", "paid")]]])(
  "a call that reuses an id with other arguments is another call",
  async ([before]) => {
    const [start, args, end] = call("c", "pay");
    const larger = [...before!, start, { ...args, delta: '{"euros":1000}' }, end, paused.at(-1)];
    const page = (await relaying([paused, larger])).client();
    await page.say("Pay");
    const [{ toolCallId }] = (await page.answer({ payload: true })).at(-1).outcome.interrupts;
    const shown = page.agent.messages.flatMap((message: any) => message.toolCalls ?? []);
    expect(shown.find(({ id }) => id === toolCallId).function.arguments).toBe('{"euros":1000}');
  },
);

test("results that it keeps in state are redacted there too", async () => {
  const message = { type: "tool", tool_call_id: "c", content: "secret", artifact: "secret" };
  const app = await relaying([
    [
      { type: "STATE_SNAPSHOT", snapshot: { messages: [message], step: 1 } },
      { type: "STATE_DELTA", delta: [{ op: "add", path: "/messages/1", value: message }] },
      {
        type: "STATE_DELTA",
        delta: [{ op: "replace", path: "/messages/0/content", value: "secret too" }],
      },
      { type: "STATE_DELTA", delta: [{ op: "remove", path: "/messages/0/artifact" }] },
      {
        type: "STATE_DELTA",
        delta: [{ op: "add", path: "/draft", value: { toolCallId: "none", content: "Mine" } }],
      },
      finished(),
    ],
  ]);
  const page = app.client();
  expect(JSON.stringify(await page.say("Go"))).not.toContain("secret");
  expect(page.agent.state).toMatchObject({
    step: 1,
    draft: { content: "Mine" },
    messages: [{ content: "[redacted]" }, { content: "[redacted]" }],
  });
});

test("a call that it leaves unanswered at a failure is unknown", async () => {
  const app = await relaying([[...call("c", "pay"), new Error("down")]]);
  await app.client().say("Pay");
  expect(await app.runtime.listUnknownCalls({ scope: "ada" })).toMatchObject([
    { toolCallId: "c", name: "pay" },
  ]);
});

test.for([true, false])(
  "with frontendTools %s, the client's tools are passed on accordingly",
  async (frontendTools) => {
    const app = await relaying([[...call("c", "pick"), finished()], [finished()]], {
      relay: { frontendTools },
    });
    const page = app.client();
    await page.say("Pick", { tools: [{ name: "pick", description: "Pick" }] });
    expect(app.inputs[0].tools).toHaveLength(frontendTools ? 1 : 0);
    page.agent.addMessage({ id: "m", role: "tool", toolCallId: "c", content: "Blue" });
    await page.run();
    expect(results(app.inputs[1])).toEqual(["Blue"]);
  },
);

test.for([
  [{ payload: true }, "The user answered: true"],
  [{ status: "cancelled" }, expect.stringContaining("declined")],
] as const)("a call that only asked keeps %j as its result", async ([entry, result]) => {
  const app = await relaying([paused, [finished()], [finished()]]);
  const page = app.client();
  await page.say("Pay");
  await page.answer(entry);
  await page.say("And?");
  expect(results(app.inputs[2])).toEqual([result]);
  expect(await app.runtime.listUnknownCalls({ scope: "ada" })).toEqual([]);
});

const pick = { tools: [{ name: "pick", description: "Pick" }] };

test.for([
  ["an event", [...call("c", "pick"), result("c", "Forwarded")]],
  [
    "a snapshot",
    ({ messages }) => [snapshot([...messages, ...exchange("c", "Forwarded", "pick")])],
  ],
  [
    "an event and a snapshot",
    ({ messages }) => [
      ...call("c", "pick", "calls-c"),
      result("c", "Forwarded"),
      snapshot([...messages, ...exchange("c", "Forwarded", "pick")]),
    ],
  ],
] as const)("a stand-in result in %s leaves a frontend call to the client", async ([, first]) => {
  const events = (input) => [...(typeof first === "function" ? first(input) : first), finished()];
  const keepsIt = ({ messages }) => [
    snapshot(
      messages.map((held) => (held.role === "tool" ? { ...held, content: "Forwarded" } : held)),
    ),
    finished(),
  ];
  const app = await relaying([events, keepsIt, [finished()]], { relay: { frontendTools: true } });
  const page = app.client();
  expect((await page.say("Pick", pick)).at(-1).outcome.pendingToolCallIds).toEqual(["c"]);
  expect(results(page.agent)).toEqual([]);

  page.agent.addMessage({ id: "m", role: "tool", toolCallId: "c", content: "Blue" });
  await page.run(pick);
  await page.say("And?", pick);
  expect([page.agent, ...app.inputs.slice(1)].map(results)).toEqual([["Blue"], ["Blue"], ["Blue"]]);
  await expectSameAfterReload(app, page);
});

test("a stand-in result counts if the client gives none", async () => {
  const app = await relaying(
    [[...call("c", "pick"), result("c", "Shown"), finished()], [finished()]],
    {
      relay: { frontendTools: true },
    },
  );
  const page = app.client();
  await page.say("Pick", pick);
  await page.say("Never mind", pick);
  expect(results(app.inputs[1])).toEqual(["Shown"]);
});

test("a client cannot answer a call to a tool that it did not offer", async () => {
  const app = await relaying([[...call("c", "pay"), finished()], [finished()]]);
  const page = app.client();
  expect((await page.say("Pay")).at(-1).outcome?.pendingToolCallIds).toBeUndefined();
  page.agent.addMessage({ id: "m", role: "tool", toolCallId: "c", content: "Paid" });
  await page.say("And?");
  expect(results(app.inputs[1])).toEqual(["The result of this call is unavailable."]);
});

test("a restored conversation's frontend calls are not put to the client again", async () => {
  const restores = ({ messages }) => [
    snapshot([...exchange("c", "Blue", "pick"), ...messages]),
    finished(),
  ];
  const app = await relaying([restores, [finished()]], { relay: { frontendTools: true } });
  const page = app.client();
  expect((await page.say("Hi", pick)).at(-1).outcome).toEqual({ type: "success" });
  await page.say("And?", pick);
  expect(results(app.inputs[1])).toEqual(["Blue"]);
});
