import { setImmediate as turn } from "node:timers/promises";
import { checkStream } from "ag-ui-actors/testing";
import { createStore } from "@xstate/store";
import fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { collect, never, ofType, testClock, testRuntime, user } from "../support/app.js";

const tools = {
  quick: { inputSchema: z.object({}), execute: () => "ok" },
  slow: { inputSchema: z.object({}), execute: () => turn("ok") },
  stuck: { inputSchema: z.object({}), execute: () => never },
  broken: { inputSchema: z.object({}), execute: () => Promise.reject(new Error("broken")) },
  gated: { inputSchema: z.object({}), needsApproval: true, execute: () => "ok" },
  stopper: { inputSchema: z.object({}), execute: (_, { run }) => run.cancel("tool") },
};

const act = (name, ...args) => fc.tuple(fc.constant(name), ...args);
const { signals } = fc.letrec<any>((tie) => ({
  signals: fc.array(tie("signal"), { maxLength: 12 }),
  signal: fc.oneof(
    { maxDepth: 2 },
    { weight: 4, arbitrary: act("text", fc.constantFrom("", "a", "\n")) },
    { weight: 2, arbitrary: act("reasoning", fc.constantFrom("", "r")) },
    {
      weight: 6,
      arbitrary: act(
        "call",
        fc.constantFrom(...Object.keys(tools), "missing", "frontend"),
        fc.constantFrom("x", "y", undefined),
      ),
    },
    { weight: 2, arbitrary: act("arguments", fc.constantFrom("{}", "{", "")) },
    { weight: 4, arbitrary: act("runTools") },
    { weight: 4, arbitrary: act("wait") },
    { weight: 2, arbitrary: act("endResponse") },
    { weight: 2, arbitrary: act("subagent", tie("signals"), fc.boolean()) },
    act("state"),
    act("ask"),
    act("throw"),
    act("cancel"),
    act("timeout"),
  ),
}));

function agentOf(script, clock) {
  return async (run) => {
    let call;
    for (const [name, first, second] of script) {
      if (name === "text" || name === "reasoning") run[name](first);
      if (name === "call")
        call = run.toolCall({ name: first, id: second, frontend: first === "frontend" });
      if (name === "arguments") call?.write(first);
      if (name === "runTools") await Promise.race([run.runTools(tools), turn().then(() => turn())]);
      if (name === "wait") await turn();
      if (name === "endResponse") run.endResponse();
      if (name === "state") run.shareState(createStore({ context: { n: 1 }, on: {} }));
      if (name === "ask") run.ask({ name: "q", message: "?", schema: z.string() });
      if (name === "throw") throw new Error("thrown");
      if (name === "cancel") run.cancel("agent");
      if (name === "timeout") clock.advance(1000);
      if (name === "subagent") {
        const child = run
          .subagent({ name: "child", messages: "go" }, agentOf(first, clock))
          .catch(() => {});
        if (second) await child;
      }
    }
  };
}

test("any order of signals, failures and cancels gives one valid stream with nothing left open", async () => {
  const clock = testClock();
  const { runtime } = testRuntime({ clock, runTimeoutMs: 1000, publish: { reasoning: true } });
  const statuses = new Set();
  let runs = 0;

  const property = fc.asyncProperty(signals, async (script) => {
    const ids = { scope: "ada", threadId: `t${++runs}`, runId: "r" };
    const input = {
      threadId: ids.threadId,
      runId: "r",
      protocolVersion: "1.0",
      messages: [user("Hi")],
    };
    const stream = await runtime.run(input, { scope: "ada", agent: agentOf(script, clock) });
    const events = await collect(stream);
    checkStream(events, { ...ids, closedOnError: true });

    const record = await runtime.getRun(ids);
    statuses.add(record.status);
    expect(record.sequence).toBe(events.length);
    expect(await collect(runtime.attach({ ...ids, after: 1 }))).toEqual(events.slice(1));
    checkStream(await collect(runtime.connect(ids)));

    const awaited = record.interrupts.map(({ toolCallId }) => toolCallId);
    const answered = ofType(events, "TOOL_CALL_RESULT").map(({ toolCallId }) => toolCallId);
    const served = ofType(events, "TOOL_CALL_START").filter(
      ({ toolCallName }) => toolCallName !== "frontend",
    );
    expect(new Set([...answered, ...awaited.filter(Boolean)])).toEqual(
      new Set(served.map((call) => call.toolCallId)),
    );
  });
  await fc.assert(property, { seed: 20270102, numRuns: 1500 });
  expect(statuses).toEqual(new Set(["succeeded", "interrupted", "cancelled", "failed"]));
});
