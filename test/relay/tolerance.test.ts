import { HttpAgent } from "@ag-ui/client";
import { relayAgent } from "ag-ui-actors/relay";
import { expect, onTestFinished, test, vi } from "vitest";
import { ofType, serve, user } from "../support/app.js";
import {
  call,
  expectSameAfterReload,
  finished,
  result,
  results,
  says,
  snapshot,
  state,
} from "./support.js";

/** The stock client, reading from an endpoint that streams these events. */
const upstream = (eventsFor) =>
  new HttpAgent({
    url: "http://127.0.0.1/",
    async fetch(_, { body }) {
      const lines = eventsFor(JSON.parse(body as string)).map(
        (event) => `data: ${JSON.stringify(event)}\n\n`,
      );
      return new Response(lines.join(""), { headers: { "content-type": "text/event-stream" } });
    },
  });

const runOf = ({ threadId, runId }, events, ending: object = finished()) => [
  { type: "RUN_STARTED", threadId, runId },
  ...events,
  { ...ending, threadId, runId },
];
const done = says("done", "Done");
const within =
  (...events) =>
  (input) =>
    runOf(input, [...events, done]);
const earlier = (input, runId = "earlier") => ({ ...input, runId });
const misfit = [{ op: "replace", path: "/no/such", value: 1 }];
const activity = { messageId: "a", activityType: "plan" };
const textsOf = ({ messages }) =>
  messages.flatMap(({ role, content }) => (role === "assistant" && content) || []);

test.for(
  Object.entries({
    "a state patch that does not fit": within(state({ a: 1 }), {
      type: "STATE_DELTA",
      delta: misfit,
    }),
    "an activity's patch that does not fit": within(
      { type: "ACTIVITY_SNAPSHOT", ...activity, content: {} },
      { type: "ACTIVITY_DELTA", ...activity, patch: misfit },
    ),
    "a patch for no activity": within({ type: "ACTIVITY_DELTA", ...activity, patch: [] }),
    "a signature for nothing": within({
      type: "REASONING_ENCRYPTED_VALUE",
      subtype: "tool-call",
      entityId: "none",
      encryptedValue: "x",
    }),
    "a result for no call": within(result("c", "x")),
    "a second result": within(...call("c"), result("c", "x"), result("c", "yy")),
    "an overlong id": within(says("m".repeat(300), "Long")),
    "an event from a later version": within({ type: "FROM_THE_FUTURE" }),
    "an outcome from a later version": (input) => runOf(input, [done], finished({ type: "later" })),
    "a subagent's outcome from a later version": within(
      { type: "SUBAGENT_STARTED", subagentRunId: "s", name: "clerk" },
      { type: "SUBAGENT_FINISHED", subagentRunId: "s", outcome: { type: "later" } },
    ),
    "a run id of the agent's own": (input) => runOf(earlier(input, "own"), [done]),
    "an earlier run": (input) => [
      ...runOf(earlier(input), [says("old", "Old"), state({ a: 1 })]),
      ...runOf(input, [done]),
    ],
    "an earlier run that failed": (input) => [
      ...runOf(earlier(input), [says("old", "Old")], { type: "RUN_ERROR", message: "Down" }),
      ...runOf(input, [done]),
    ],
    "an earlier run that paused": (input) => [
      ...runOf(
        earlier(input),
        [],
        finished({ type: "interrupt", interrupts: [{ id: "i", reason: "ask" }] }),
      ),
      ...runOf(input, [done]),
    ],
  }),
)("a stream with %s completes as it does for the stock client", async ([, eventsFor]) => {
  const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const direct = upstream(eventsFor);
  await direct.runAgent();
  warn.mockClear();

  const app = await serve({ agent: relayAgent(upstream(eventsFor)) });
  const page = app.client();
  expect((await page.say("Go")).at(-1)).toMatchObject({ outcome: { type: "success" } });
  expect([textsOf(page.agent), page.agent.state]).toEqual([textsOf(direct), direct.state]);
  await expectSameAfterReload(app, page);
  expect((await app.run({ messages: [...page.agent.messages, user("On")] })).at(-1).type).toBe(
    "RUN_FINISHED",
  );
});

test("an agent that replays the whole thread ahead of each run adds each turn once", async () => {
  const log: object[] = [];
  const agent = upstream((input) => {
    const n = input.messages.filter(({ role }) => role === "user").length;
    log.push(
      ...runOf(input, [...call(`c${n}`), result(`c${n}`, "secret"), says(`m${n}`, `Turn ${n}`)]),
    );
    return log;
  });
  const app = await serve({ agent: relayAgent(agent) });
  const page = app.client();
  for (const text of ["1", "2", "3"])
    expect(JSON.stringify(await page.say(text))).not.toContain("secret");
  expect(textsOf(page.agent)).toEqual(["Turn 1", "Turn 2", "Turn 3"]);
  expect(results(page.agent)).toHaveLength(3);
  await expectSameAfterReload(app, page);
});

test("a replayed run's patches are not applied a second time", async () => {
  const log: object[] = [];
  const agent = upstream((input) => {
    const value = input.messages.at(-1).content;
    const delta = [{ op: "add", path: "/asked/-", value }];
    log.push(...runOf(input, [{ type: "STATE_DELTA", delta }, says(`m${value}`, "Noted")]));
    return log;
  });
  const page = (await serve({ agent: relayAgent(agent) })).client({ initialState: { asked: [] } });
  for (const text of ["1", "2", "3"]) await page.say(text);
  expect(page.agent.state).toEqual({ asked: ["1", "2", "3"] });
});

test("a replayed run's snapshot does not move or remove the latest question", async () => {
  const log: object[] = [];
  const agent = upstream((input) => {
    const answer = { id: `m${input.messages.length}`, role: "assistant", content: "Noted" };
    log.push(...runOf(input, [snapshot([...input.messages, answer])]));
    return log;
  });
  const page = (await serve({ agent: relayAgent(agent) })).client();
  await page.say("1");
  const snapshots = ofType(await page.say("2"), "MESSAGES_SNAPSHOT");
  expect(snapshots.map(({ messages }) => messages.map(({ content }) => content))).toEqual([
    ["1", "Noted", "2", "Noted"],
  ]);
});

test("an endless run that looks like a replay meets the limit on output", async () => {
  const agent = relayAgent(async function* ({ input: { threadId } }) {
    yield { type: "RUN_STARTED", threadId, runId: "its own" } as any;
    yield snapshot([]);
    for (const delta = "x".repeat(100_000); ;) yield says("m", delta);
  });
  const app = await serve({ agent, limits: { outputBytes: 1_000_000 } });
  expect((await app.client().say("Go")).at(-1).code).toBe("output_too_large");
});
