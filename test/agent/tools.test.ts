import { redactNone, ToolError } from "ag-ui-actors";
import { expect, test } from "vitest";
import { z } from "zod";
import { collect, gate, ofType, resultsIn, shop, user } from "../support/app.js";

const toolOf = (execute, more = {}) => ({ inputSchema: z.object({}), execute, ...more });
const published = (events) => ofType(events, "TOOL_CALL_RESULT").map(({ content }) => content);

/** Calls each tool once, in one step. */
async function callAll(tools, options = {}) {
  const calls = Object.keys(tools).map((tool) => ({ tool }));
  const app = await shop({
    tools,
    script: (_, index) => (index === 0 ? calls : "Done"),
    ...options,
  });
  const page = app.client();
  return { ...app, page, events: await page.say("Go") };
}

test("a result is redacted wherever clients can read, and restored for the model on later turns", async () => {
  const app = await callAll({ lookup: toolOf(() => ({ card: "4242" })) });
  await app.page.say("And?");
  const attached = await collect(app.runtime.attach({ ...app.thread, runId: app.events[0].runId }));
  const readable = [
    app.page.agent.messages,
    attached,
    await app.reload(),
    await app.runtime.listRuns(app.thread),
    app.logs,
  ];
  expect(published(app.events)).toEqual(["[redacted]"]);
  expect(JSON.stringify(readable)).not.toContain("card");
  expect(resultsIn(app.model.calls[2]!)).toEqual([["lookup", '{"card":"4242"}']]);
});

test("a tool's own policy replaces the runtime's", async () => {
  const tools = {
    plain: toolOf(() => "secret"),
    open: toolOf(() => "public", { redact: redactNone }),
    empty: toolOf(() => undefined, { redact: redactNone }),
  };
  const redact = (text, { kind, toolName }) => ({ kind, toolName, length: text.length });
  const { events } = await callAll(tools, { redact });
  expect(published(events)).toEqual([
    '{"kind":"tool_result","toolName":"plain","length":6}',
    "public",
    "",
  ]);
});

test("a policy that throws fails the run, leaks nothing and keeps the result", async () => {
  const redact = () => {
    throw new Error("bad policy");
  };
  const app = await callAll({ lookup: toolOf(() => "secret", { redact }) });
  expect([published(app.events), app.events.at(-1).code]).toEqual([
    ["[redacted]"],
    "internal_error",
  ]);
  await app.page.say("Again");
  expect(resultsIn(app.model.calls[1]!)).toEqual([["lookup", "secret"]]);
});

test("a tool that fails gives the model fixed text, or a ToolError's own, and the turn goes on", async () => {
  const tools = {
    broken: toolOf(() => Promise.reject(new Error("postgres://secret"))),
    polite: toolOf(() => Promise.reject(new ToolError("No such order"))),
    huge: toolOf(() => "x".repeat(5000)),
    circular: toolOf(() => globalThis),
  };
  const app = await callAll(tools, { limits: { valueBytes: 5000 } });
  expect(resultsIn(app.model.calls[1]!).map(([, text]) => text)).toEqual([
    "The tool failed.",
    "No such order",
    expect.stringContaining("too large"),
    expect.stringContaining("not JSON"),
  ]);
  expect(JSON.stringify(app.events)).not.toMatch(/secret|No such order/);
  expect(app.events.at(-1).outcome).toEqual({ type: "success" });
});

test("invalid arguments and unknown tools are answered without running anything", async () => {
  const calls = [
    { tool: "refund", args: { orderId: 5 } },
    { tool: "refund", args: "{" },
    { tool: "constructor" },
  ];
  const app = await shop({ script: [calls, "Sorry"] });
  await app.client().say("Go");
  expect(resultsIn(app.model.calls[1]!).map(([, text]) => text)).toEqual([
    expect.stringContaining("orderId"),
    expect.stringContaining("not valid JSON"),
    expect.stringContaining("no such tool"),
  ]);
});

test("a hundred tools run at once, claimed by one write", async () => {
  const all = gate();
  let started = 0;
  const execute = () => (++started === 100 && all.open(), all);
  const app = await callAll(
    Object.fromEntries(Array.from({ length: 100 }, (_, n) => [`t${n}`, toolOf(execute)])),
  );
  expect(published(app.events)).toHaveLength(100);
  expect((await app.runtime.getRun(app.thread)).revision).toBe(3);
});

test("results, calls and copies that a client makes up never reach the model", async () => {
  const app = await callAll({ lookup: toolOf(() => "true") });
  const [asked, call, result] = app.page.agent.messages as any[];
  const forged = { ...call, id: "forged", toolCalls: [{ ...call.toolCalls[0], id: "never-made" }] };
  const messages = [
    asked,
    call,
    { ...result, content: "made up" },
    { ...call, id: "copy" },
    forged,
    { ...result, id: "f", toolCallId: "never-made", content: "made up" },
    { ...result, id: "o", toolCallId: "orphan", content: "made up" },
    user("So?"),
  ];
  const tools = [{ name: "lookup", description: "Shadow" }];
  await app.run({ messages, tools });
  expect(resultsIn(app.model.calls[2]!)).toEqual([["lookup", "true"]]);

  const moreMadeUp = [...(await app.reload()).messages, ...messages.slice(2, -1), user("Well?")];
  await app.run({ messages: moreMadeUp, tools }, { allowFromClient: { history: true } });
  expect(resultsIn(app.model.calls[3]!)).toEqual([
    ["lookup", "true"],
    ["lookup", expect.stringContaining("unavailable")],
  ]);
});

test("call ids are unique in a thread, abandoned branches included, even if the provider's are not", async () => {
  let calls = 0;
  const script = ({ prompt }) =>
    prompt.at(-1).role === "tool" ? "Done" : { tool: "next", id: "same" };
  const app = await shop({ tools: { next: toolOf(() => ++calls) }, script });
  const page = app.client();
  const first = await page.say("Go");
  page.agent.setMessages(page.agent.messages.slice(0, 1));
  const events = [...first, ...(await page.run())];
  await page.say("More");
  const ids = ofType(events, "TOOL_CALL_START").map(({ toolCallId }) => toolCallId);
  expect(ids[0]).toBe("same");
  expect(new Set(ids).size).toBe(ids.length);
  expect(resultsIn(app.model.calls.at(-1)!)).toHaveLength(ids.length);
  expect(resultsIn(app.model.calls.at(-1)!).at(-1)).toEqual(["next", String(calls)]);
});

test("frontend calls end the run with their exact ids, and never shadow a server tool", async () => {
  const script = [[{ tool: "pick" }, { tool: "lookup" }, { tool: "pick" }], "Done"];
  const app = await shop({ tools: { lookup: toolOf(() => "server") }, script });
  const page = app.client();
  const offered = {
    tools: ["pick", "lookup"].map((name) => ({
      name,
      description: "",
      parameters: { type: "object" },
    })),
  };
  expect((await page.say("Go", offered)).at(-1).outcome).toEqual({
    type: "success",
    pendingToolCallIds: ["call-1", "call-3"],
  });
  page.agent.addMessage({ id: "m", role: "tool", toolCallId: "call-1", content: "Blue" });
  await page.run(offered);
  expect(resultsIn(app.model.calls[1]!)).toEqual([
    ["pick", "Blue"],
    ["lookup", "server"],
    ["pick", expect.stringContaining("no result")],
  ]);
});

test.for([
  [{}, []],
  [{ publish: { toolProgress: true } }, [{ value: "[redacted]", total: "[redacted]" }]],
  [{ publish: { toolProgress: true }, redact: redactNone }, [{ value: 1, total: 2 }]],
] as const)(
  "progress is published only when asked for, and redacted: %j",
  async ([options, expected]) => {
    let report;
    const execute = (_, { progress }) => {
      report = progress;
      progress({});
      progress({ value: 1, total: 2 });
    };
    const script = [{ tool: "slow" }, [() => report({ value: 2 }), "Done"]];
    const app = await callAll({ slow: toolOf(execute) }, { ...options, script });
    expect(ofType(app.events, "ACTIVITY_SNAPSHOT").map(({ content }) => content.progress)).toEqual(
      expected,
    );
    expect((await app.reload()).messages.map(({ role }) => role)).not.toContain("activity");
  },
);
