import { checkStream } from "ag-ui-actors/testing";
import { describe, expect, it } from "vitest";
import * as e from "./events.js";

const { run, started, finished, failed, by } = e;
const second = { runId: "r2" };
const echo = (more) => ({ input: { threadId: "t", runId: "r", messages: [], ...more } });
const asking = (...ids) =>
  finished({ outcome: { type: "interrupt", interrupts: ids.map((id) => ({ id, reason: "x" })) } });
const child = (id) => [e.childStart(id, "n"), e.childEnd(id)];
const remove = [{ op: "remove", path: "/a" }];
const held = { history: [e.heldCall, e.heldResult] };

describe("a legal stream passes", () => {
  it.each([
    ["an error alone", [failed]],
    ["an error with items open", [started(), e.textStart("m"), failed]],
    [
      "several runs",
      [started(), ...e.call("c"), asking("i"), started(second), e.result("c"), finished(second)],
      second,
    ],
    ["a reopened message", run(...e.text("m"), ...e.text("m"))],
    [
      "pending calls",
      [
        started(),
        ...e.call("a"),
        ...e.call("b"),
        ...e.call("c"),
        e.result("b"),
        e.pending("a", "c"),
      ],
    ],
    ["a replayed ending", [started(), e.pending("c")], { replay: true }],
    ["a cut that is expected", [started(), e.textStart("m")], { partial: true }],
    [
      "a result for an echoed call",
      [started(echo({ messages: [e.heldCall] })), e.result("c"), finished()],
    ],
    ["a result for a call in a snapshot", run(e.snapshot([e.heldCall]), e.result("c"))],
    ["a result that replaces a held one", run(e.result("c", "held")), held],
    [
      "null as data",
      run(e.state({ a: null }), e.stateDelta([{ ...remove[0], note: 1 }]), e.state(null)),
    ],
    [
      "one step name under two owners",
      run(e.stepStart("s"), e.stepStart("s", by("x")), e.stepEnd("s"), e.stepEnd("s", by("x"))),
    ],
    [
      "nested subagents",
      run(
        e.childStart("x", "n"),
        e.childStart("y", "n", { parentSubagentRunId: "x" }),
        ...e.text("m", by("y")),
        e.childEnd("y"),
        e.childEnd("x"),
      ),
    ],
    [
      "a span and a message of one id",
      run(
        e.spanStart("r"),
        e.thoughtStart("r", "reasoning"),
        e.thoughtDelta("r", "x"),
        e.thoughtEnd("r"),
        e.spanEnd("r"),
      ),
    ],
    [
      "chunks",
      run(
        e.textChunk({ messageId: "m" }),
        e.textChunk({ delta: "x" }),
        e.callChunk({ toolCallId: "c", toolCallName: "f" }),
        e.result("c"),
      ),
    ],
  ])("%s", (_name, events, options?) => {
    const before = structuredClone(events);
    checkStream(events, options);
    expect(events).toEqual(before);
  });
});

const refuses = (cases) =>
  it.each(cases)("%s", (problem, events, options?) => {
    expect(() => checkStream(events, options)).toThrow(problem);
  });

describe("an event is refused for its shape", () => {
  refuses([
    ["at event 1 (string): it must be an object", run("text")],
    ['type has the unknown value "THINKING_START"', run({ type: "THINKING_START" })],
    ["at event 0 (RUN_ERROR): runId is an unknown member", [{ ...failed, runId: "r" }]],
    ["input.extra is an unknown member", [started(echo({ extra: 1 })), finished()]],
    ["result is null", [started(), finished({ result: null })]],
    ["metadata is null", run(e.stepStart("s", { metadata: null }))],
    ["timestamp must be of type int", [{ ...failed, timestamp: 1.5 }]],
    ["role must be", run(e.textStart("m", { role: "tool" }))],
    ["content is required", run({ ...e.result("c"), content: undefined })],
    ["outcome.interrupts", [started(), asking()]],
  ]);
});

describe("a run is refused for its lifecycle", () => {
  refuses([
    ["at its end: there is no terminal event", []],
    ["there is no terminal event", [...run(), started(second)]],
    ["no run has started", e.text("m")],
    ['run "r" has not ended', [started(), started(second)]],
    ["(RUN_ERROR): the run has already ended", [...run(), failed]],
    ["(RUN_FINISHED): the run has already ended", [started(), failed, finished()]],
    ["(STEP_STARTED): the run has already ended", [...run(), e.stepStart("s")]],
    ["has already served a run", [...run(), ...run()]],
    ["an id is empty", [started({ runId: "" })]],
    ['(RUN_STARTED): threadId is "t", not "other"', run(), { threadId: "other" }],
    ['(RUN_STARTED): threadId is "u"', [...run(), started({ ...second, threadId: "u" })]],
    ['(RUN_FINISHED): threadId is "u"', [started(), finished({ threadId: "u" })]],
    ['runId is "r2", not "r"', [started(), finished(second)]],
    ['the last runId is "r", not "r2"', run(), second],
    ["input.runId", [started(echo(second))]],
    ["input.threadId", [started(echo({ threadId: "u" }))]],
    ["protocolVersion", [started({ protocolVersion: "1.1" })]],
    ["two interrupts have the same id", [started(), asking("i", "i")]],
    ['is ["c"], but the run left []', [started(), e.pending("c")]],
    ['is [], but the run left ["c"]', [started(), ...e.call("c"), e.pending()]],
    ['is ["b","a"]', [started(), ...e.call("a"), ...e.call("b"), e.pending("b", "a")]],
    ["(RUN_ERROR): still open", [started(), e.stepStart("s"), failed], { closedOnError: true }],
  ]);
});

describe.each([
  ["text message", e.textStart("x"), e.textDelta("x", ""), e.textEnd("x")],
  ["tool call", e.callStart("x", "f"), e.callArgs("x", ""), e.callEnd("x")],
  [
    "reasoning message",
    e.thoughtStart("x", "reasoning"),
    e.thoughtDelta("x", ""),
    e.thoughtEnd("x"),
  ],
  ["reasoning span", e.spanStart("x"), e.spanEnd("x"), e.spanEnd("x")],
  ["step", e.stepStart("x"), e.stepEnd("x"), e.stepEnd("x")],
])("a %s", (kind, start, next, end) => {
  refuses([
    [`still open: ${kind} "x"`, [started(), start, finished({ outcome: { type: "cancelled" } })]],
    ["is already open", run(start, start)],
    ["is not open", run(next)],
    ["is not open", run(start, end, end)],
    [/parent agent|of subagent "other" is not open/, run(start, { ...next, ...by("other") })],
  ]);
});

describe("an item is refused for what came before", () => {
  refuses([
    ['tool call "c" is unknown', run(e.result("c"))],
    ['tool call "c" is still open', run(e.callStart("c", "f"), e.result("c"))],
    ["already has a result.", run(...e.call("c"), e.result("c"), e.result("c"))],
    ["already has a result under another id", run(e.result("c")), held],
    ['message id "m" is taken', run(...e.text("m"), ...e.call("c"), e.result("c", "m"))],
    ["changes its role", run(...e.text("m"), ...e.text("m", { role: "user" }))],
    ["changes its name", run(...e.call("c"), e.callStart("c", "g"))],
    ["changes its parentMessageId", run(...e.call("c"), ...e.call("c", { parentMessageId: "m" }))],
    [
      'message "m" belongs to',
      run(...e.text("m"), ...e.call("c", { parentMessageId: "m", ...by("x") })),
    ],
    ['tool call "c" belongs to', run(...e.call("c"), e.encrypted("tool-call", "c", "v", by("x")))],
    ['still open: subagent "x"', run(e.childStart("x", "n"))],
    ['subagent "x" is not open', run(e.childEnd("x"))],
    ["has already appeared", run(...child("x"), ...child("x"))],
    ["has already appeared", run(...e.text("m", by("x")), ...child("x"))],
    ["never started", run(e.childStart("x", "n", { parentSubagentRunId: "p" }))],
    ["has no snapshot", run(e.activityDelta("a", "k", []))],
    [
      'activity "a" belongs to',
      run(e.activity("a", "k", {}), e.activityDelta("a", "k", [], by("x"))),
    ],
    ["does not apply", run(e.state({}), e.stateDelta(remove))],
    ["does not apply", [started(echo({ state: {} })), e.stateDelta(remove)]],
    ["needs a messageId", run(e.textChunk({ delta: "x" }))],
    ["needs a toolCallName", run(e.callChunk({ toolCallId: "c" }))],
    [
      "role of its first chunk",
      run(e.textChunk({ messageId: "m" }), e.textChunk({ role: "user" })),
    ],
    ["is not open", run(e.textChunk({ messageId: "m" }), e.textEnd("m"))],
    [
      "which subagent",
      run(...["x", "y"].map((id) => e.textChunk({ messageId: id, ...by(id) })), e.textChunk()),
    ],
  ]);
});
