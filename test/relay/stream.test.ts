import { HttpAgent } from "@ag-ui/client";
import { relayAgent } from "ag-ui-actors/relay";
import { expect, test } from "vitest";
import { gate, never, ofType, serve, textOf, typesOf } from "../support/app.js";
import { call, finished, relaying } from "./support.js";

const start = { type: "TEXT_MESSAGE_START", messageId: "m" };

test("chunks are expanded, unknown members dropped, and whatever was left open is closed", async () => {
  const app = await relaying([
    [
      { type: "STEP_STARTED", stepName: "plan" },
      { type: "SUBAGENT_STARTED", subagentRunId: "s", name: "helper" },
      { type: "TEXT_MESSAGE_CHUNK", messageId: "a", delta: "Hel", metadata: { node: 1 } },
      { type: "TEXT_MESSAGE_CHUNK", delta: "lo" },
      { ...start, subagentRunId: "s", vendor: true, metadata: null },
      { type: "FROM_THE_FUTURE" },
      { type: "TOOL_CALL_START", toolCallId: "c", toolCallName: "pick" },
      { ...finished(), result: 7, usage: [{ model: "m", inputTokens: 1, outputTokens: 2 }] },
    ],
  ]);
  const page = app.client();
  const events = await page.say("Go");
  expect(textOf(events)).toBe("Hello");
  expect(events.at(-1)).toMatchObject({ result: 7, usage: [{ totalTokens: 3 }] });
  expect(events.at(-1).outcome).toEqual({ type: "success" });
  expect((await app.reload()).messages).toEqual(page.agent.messages);
});

test.for([
  ["content without a start", [{ type: "TEXT_MESSAGE_CONTENT", messageId: "m", delta: "x" }]],
  ["a second start", [start, start]],
  [
    "content after the end",
    [
      start,
      { ...start, type: "TEXT_MESSAGE_END" },
      { ...start, type: "TEXT_MESSAGE_CONTENT", delta: "x" },
    ],
  ],
  ["an invalid member", [{ ...start, role: "robot" }]],
  ["a first chunk without an id", [{ type: "TEXT_MESSAGE_CHUNK", delta: "x" }]],
  ["arguments after the end", [...call("c"), call("c")[1]]],
  ["a step that was not started", [{ type: "STEP_FINISHED", stepName: "s" }]],
  ["an end of no subagent", [{ type: "SUBAGENT_FINISHED", subagentRunId: "s" }]],
  ["a nested run", [{ type: "RUN_STARTED", threadId: "t", runId: "r" }]],
] as const)("%s fails the run cleanly", async ([, events]) => {
  const app = await relaying([[...events, finished()]]);
  expect((await app.client().say("Go")).at(-1)).toMatchObject({
    type: "RUN_ERROR",
    code: "stream_failed",
  });
});

test.for([
  ["ends early", [start], "stream_failed"],
  ["throws", [start, new Error("secret")], "agent_error"],
  ["reports an error", [{ type: "RUN_ERROR", message: "secret", code: "secret" }], "agent_error"],
  [
    "pauses without an interrupt",
    [finished({ type: "interrupt", interrupts: [] })],
    "unsupported_run_state",
  ],
] as const)("an agent that %s is a failure that leaks no text", async ([, events, code]) => {
  const stream = await (await relaying([events])).client().say("Go");
  expect(stream.at(-1).code).toBe(code);
  expect(JSON.stringify(stream)).not.toContain("secret");
});

test("reasoning and raw events stay off the wire until the host opts in", async () => {
  const events = [
    { type: "REASONING_MESSAGE_CHUNK", messageId: "r", delta: "private" },
    {
      type: "REASONING_ENCRYPTED_VALUE",
      subtype: "message",
      entityId: "r",
      encryptedValue: "private",
    },
    { type: "RAW", event: "private" },
    { type: "CUSTOM", name: "app.note", value: 1, rawEvent: "private" },
    finished(),
  ];
  const closed = await (await relaying([events])).client().say("Go");
  expect(typesOf(closed)).toEqual(["RUN_STARTED", "CUSTOM", "RUN_FINISHED"]);
  expect(JSON.stringify(closed)).not.toContain("private");

  const open = await relaying([events], { relay: { raw: true }, publish: { reasoning: true } });
  expect(JSON.stringify(await open.client().say("Go")).match(/private/g)).toHaveLength(4);
});

test("a state patch is preceded by the state that it applies to", async () => {
  const app = await relaying([
    [{ type: "STATE_DELTA", delta: [{ op: "add", path: "/b", value: 2 }] }, finished()],
  ]);
  const events = await app.run({ state: { a: 1 } });
  expect(ofType(events, "STATE_SNAPSHOT")).toMatchObject([{ snapshot: { a: 1 } }]);
  expect((await app.reload()).state).toEqual({ a: 1, b: 2 });
});

test("a remote endpoint is relayed through its agent's middleware, and hung up on at a cancel", async () => {
  const started = gate();
  const threadIds = new Set<string>();
  const remote = await serve({
    onDisconnect: "cancel",
    agent: (run) => (
      threadIds.add(run.input.threadId),
      run.text(run.input.forwardedProps.greeting),
      run.input.messages.length > 1 ? (started.open() ?? never) : undefined
    ),
  });
  const upstream = new HttpAgent({ url: remote.url, headers: { "x-user": "ada" } });
  upstream.use((input, next) => next.run({ ...input, forwardedProps: { greeting: "Hello" } }));
  const app = await serve({ agent: relayAgent(upstream) });
  const page = app.client();
  expect(textOf(await page.say("One"))).toBe("Hello");

  const second = page.say("Two");
  await started;
  await app.runtime.cancel(app.thread);
  expect((await second).at(-1).outcome).toEqual({ type: "cancelled" });
  expect(threadIds.size).toBe(1);
  await expect
    .poll(() => remote.runtime.getRun({ scope: "ada", threadId: [...threadIds][0]! }))
    .toMatchObject({ reason: "disconnected" });
});

test("a reload shows what a snapshot or a reopened message did to earlier turns", async () => {
  const says = (messageId, delta) => [{ type: "TEXT_MESSAGE_CHUNK", messageId, delta }, finished()];
  const rewrites = ({ messages }) => [
    {
      type: "MESSAGES_SNAPSHOT",
      messages: [
        { ...messages[1], content: "Withdrawn" },
        { ...messages.at(-1), id: "renamed" },
      ],
    },
    finished(),
  ];
  const app = await relaying([says("m", "One"), says("m", "Two"), rewrites, says("n", "Four")]);
  const page = app.client();
  for (const text of ["1", "2", "3", "4"]) {
    await page.say(text);
    expect((await app.reload()).messages).toEqual(page.agent.messages);
  }
});

test("a patch that fails half way leaves the recorded state as it was", async () => {
  const add = (path) => ({ op: "add", path, value: 1 });
  const patches = [[add("/a")], [add("/b"), add("/no/such")]].map((delta) => ({
    type: "STATE_DELTA",
    delta,
  }));
  const app = await relaying([[...patches, finished()]]);
  expect((await app.run({})).at(-1).type).toBe("RUN_FINISHED");
  expect(app.logs).toMatchObject([
    { level: "warn", message: expect.stringContaining("STATE_DELTA") },
  ]);
  expect((await app.reload()).state).toEqual({ a: 1 });
});
