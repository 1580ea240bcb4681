import { redactNone } from "ag-ui-actors";
import { describe, expect, test } from "vitest";
import {
  call,
  exchange,
  expectSameAfterReload,
  finished,
  relaying,
  result,
  results,
  says,
  snapshot,
} from "./support.js";

const thinks = (messageId, delta) => ({ type: "REASONING_MESSAGE_CHUNK", messageId, delta });
const signs = (entityId, encryptedValue, subtype = "message") => ({
  type: "REASONING_ENCRYPTED_VALUE",
  subtype,
  entityId,
  encryptedValue,
});
const draws = (messageId, content, activityType = "plan") => ({
  type: "ACTIVITY_SNAPSHOT",
  messageId,
  activityType,
  content,
});
const outline = ({ messages }) =>
  messages.map(({ role, content, toolCalls = [] }) =>
    [role, content, ...toolCalls.map(({ id }) => id)].filter(Boolean).join(" "),
  );
const idsOf = ({ messages }) => messages.map(({ id }) => id);

test.for([
  ["a call and its result", [...call("c"), result("c", "one", "c")], ["assistant c", "tool one"]],
  [
    "a parent and a result",
    [...call("c", "f", "x"), result("c", "one", "x")],
    ["assistant c", "tool one"],
  ],
  [
    "two results",
    [
      ...call("c", "f", "a"),
      ...call("d", "f", "a"),
      result("c", "one", "x"),
      result("d", "two", "x"),
    ],
    ["assistant c d", "tool one", "tool two"],
  ],
  ["reasoning and text", [thinks("x", "Hm"), says("x", "Yes")], ["reasoning Hm", "assistant Yes"]],
  [
    "a result and text",
    [...call("c"), result("c", "one", "x"), says("x", "Yes")],
    ["assistant c", "tool one", "assistant Yes"],
  ],
  [
    "everything",
    [thinks("x", "Hm"), says("x", "Yes"), ...call("x", "f", "x"), result("x", "one", "x")],
    ["reasoning Hm", "assistant Yes x", "tool one"],
  ],
] as const)("one id for %s loses no message", async ([, events, expected]) => {
  const restates = ({ messages }) => [snapshot(messages), finished()];
  const app = await relaying([[...events, finished()], restates], {
    redact: redactNone,
    publish: { reasoning: true },
  });
  const page = app.client();
  await page.say("Go");
  await expectSameAfterReload(app, page);
  await page.say("On");
  await expectSameAfterReload(app, page);
  const whole = ["user Go", ...expected, "user On"];
  expect([outline(page.agent), outline(app.inputs[1])]).toEqual([whole, whole]);
  expect(new Set(idsOf(page.agent)).size).toBe(whole.length);
});

describe("a snapshot", () => {
  const asked = { id: "asked", role: "user", content: "Find it" };
  const found = { id: "found", role: "assistant", content: "Found" };

  test("with earlier calls keeps its order", async () => {
    const messages = [asked, ...exchange("c", "one"), ...exchange("d", "two"), found];
    const app = await relaying([[snapshot(messages), finished()], [finished()]]);
    const page = app.client();
    await page.run();
    expect(idsOf(page.agent)).toEqual(idsOf({ messages }));
    await expectSameAfterReload(app, page);
    await page.say("On");
    expect(results(app.inputs[1])).toEqual(["one", "two"]);
  });

  test("that gives a streamed call another parent keeps the result with the call", async () => {
    const app = await relaying([
      ({ messages }) => [
        ...call("c"),
        result("c", "one", "answers-c"),
        says("found", "Found"),
        snapshot([...messages, ...exchange("c", "one"), found]),
        finished(),
      ],
      [finished()],
    ]);
    const page = app.client();
    await page.say("Go");
    await expectSameAfterReload(app, page);
    await page.say("On");
    expect(results(app.inputs[1])).toEqual(["one"]);
  });

  test.for([
    [["plan"], ["chart"]],
    [null, []],
    [undefined, ["plan", "chart"]],
  ])("that speaks for the activity types %j leaves %j", async ([types, left]) => {
    const metadata = { "@ag-ui/client": { authoritativeActivityTypes: types } };
    const app = await relaying([
      [draws("a", {}, "plan"), draws("b", {}, "chart"), finished()],
      ({ messages }) => [{ ...snapshot(messages), metadata }, finished()],
    ]);
    const page = app.client();
    await page.say("Go");
    await page.say("On");
    expect(page.agent.messages.flatMap((held: any) => held.activityType ?? [])).toEqual(left);
    await expectSameAfterReload(app, page);
  });
});

test("what an earlier run drew can be patched and replaced", async () => {
  const patch = [{ op: "add", path: "/steps/-", value: 2 }];
  const app = await relaying([
    [draws("a", { steps: [1] }), says("m", "Planned"), finished()],
    [{ type: "ACTIVITY_DELTA", messageId: "a", activityType: "plan", patch }, finished()],
    [draws("a", { steps: [] }), finished()],
  ]);
  const page = app.client();
  for (const steps of [[1], [1, 2], []]) {
    await page.say("Go");
    expect(page.agent.messages.filter(({ role }) => role === "activity")).toEqual([
      { id: "a", role: "activity", activityType: "plan", content: { steps } },
    ]);
    await expectSameAfterReload(app, page);
  }
});

describe.for([true, false])("with publish.reasoning %s", (reasoning) => {
  const [caller, answer] = exchange("c", "one") as any[];
  const signed = [
    { id: "r", role: "reasoning", content: "Hm", encryptedValue: "sig-r" },
    {
      ...caller,
      content: "Looking",
      encryptedValue: "sig-m",
      toolCalls: [{ ...caller.toolCalls[0], encryptedValue: "sig-c" }],
    },
    answer,
  ];
  const streamed = [
    thinks("r", "Hm"),
    signs("r", "sig-r"),
    says(caller.id, "Looking"),
    ...call("c", "search", caller.id),
    signs(caller.id, "sig-m"),
    signs("c", "sig-c", "tool-call"),
    result("c", "one", answer.id),
  ];

  test.for([
    ["events", () => streamed],
    ["a snapshot", (messages) => [snapshot([...messages, ...signed])]],
  ] as const)("signatures in %s come back to the agent", async ([, eventsFor]) => {
    const app = await relaying(
      [({ messages }) => [...eventsFor(messages), finished()], [finished()], [finished()]],
      { publish: { reasoning } },
    );
    const page = app.client();
    const events = [await page.say("1"), await page.say("2"), await page.say("3")];
    for (const { messages } of app.inputs.slice(1))
      expect(messages.slice(1, 4)).toMatchObject(signed);
    events.push(await expectSameAfterReload(app, page));
    expect(/sig-|"Hm"/.test(JSON.stringify(events))).toBe(reasoning);
  });

  test("a signature stays with its message when reasoning has the same id", async () => {
    const events = [thinks("x", "Hm"), signs("x", "sig-r"), says("x", "Yes"), signs("x", "sig-m")];
    const app = await relaying([[...events, finished()], [finished()]], { publish: { reasoning } });
    const page = app.client();
    await page.say("1");
    await page.say("2");
    expect(app.inputs[1].messages.slice(1, 3)).toMatchObject([
      { content: "Hm", encryptedValue: "sig-r" },
      { content: "Yes", encryptedValue: "sig-m" },
    ]);
  });
});
