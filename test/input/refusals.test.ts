import { Readable } from "node:stream";
import { ConfigurationError, parseInput } from "ag-ui-actors";
import { describe, expect, it } from "vitest";
import fc from "fast-check";
import { refusalOf, request, user } from "./support.js";

const nested = (levels) => "[".repeat(levels) + "]".repeat(levels);
const withState = (json) => `{"threadId":"t","runId":"r","messages":[],"state":${json}}`;
const assistant = (call) => ({ id: "a", role: "assistant", toolCalls: [call] });
const call = { id: "c", type: "function", function: { name: "f", arguments: "{}" } };

describe("malformed input", () => {
  const cyclic = request({ state: {} });
  cyclic.state.self = cyclic;

  it.each([
    ["an empty body", new Uint8Array(), "empty"],
    ["broken JSON", '{"secret": oops', "not valid JSON"],
    ["bytes that are not UTF-8", Buffer.from(withState('"\xe9"'), "latin1"), "not valid UTF-8"],
    ["a list", "[]", "JSON object"],
    ["null", "null", "JSON object"],
    ["nothing", undefined, "JSON object"],
    ["an infinite number", withState('{"n":1e400}'), "state.n holds a number"],
    ["NaN in an object", request({ state: [NaN] }), "state[0] holds a number"],
    ["a bigint in an object", request({ state: 1n }), "state holds a number"],
    ["a cycle", cyclic, "nested more than 64"],
    ["nesting that would overflow the stack", withState(nested(200_000)), "nested more than 64"],
  ])("is refused: %s", (_name, source, cause) => {
    const refusal = refusalOf(source);
    expect(refusal).toMatchObject({ code: "malformed_input", status: 400 });
    expect(refusal.message).toContain(cause);
    expect(refusal.message).not.toContain("secret");
    expect(refusal.message.length).toBeLessThan(100);
  });
});

describe("invalid input", () => {
  const image = (source) => [user([{ type: "image", source }])];

  it.each([
    ["threadId", { threadId: undefined }],
    ["threadId", { threadId: "" }],
    ["threadId", { threadId: "a\ud800" }],
    ["threadId", { threadId: { $ne: "" } }],
    ["threadId", { threadId: "." }],
    ["runId", { runId: ".." }],
    ["messages[0].role", { messages: [{ ...user("Hi"), role: "User" }] }],
    ["messages[0].role", { messages: [{ ...user("Hi"), role: "ASSISTANT " }] }],
    ["messages[0].role", { messages: [{ ...user("Hi"), role: "ｕｓｅｒ." }] }],
    ["messages[0].content[0].type", { messages: [user([{ type: "Text", text: "Hi" }])] }],
    ["messages[0].content[0].source.type", { messages: image({ type: "URL", value: "x" }) }],
    ["runId", { runId: null }],
    ["runId", { runId: "x".repeat(256) }],
    ["parentRunId", { parentRunId: "" }],
    ["protocolVersion", { protocolVersion: 1 }],
    ["messages", { messages: null }],
    ["messages[0]", { messages: [42] }],
    ["messages[0].role", { messages: [{ id: "m", content: "" }] }],
    ["messages[1].id", { messages: [{ id: "m", role: "alien" }, user("", "\ud800")] }],
    ["messages[0].content", { messages: [user(7)] }],
    ["messages[0].content[0].text", { messages: [user([{ type: "text" }])] }],
    ["messages[0].content[0].source.mimeType", { messages: image({ type: "data", value: "" }) }],
    ["messages[0].metadata", { messages: [{ ...user(""), metadata: [] }] }],
    ["messages[0].toolCallId", { messages: [{ ...user(""), role: "tool", toolCallId: "" }] }],
    ["messages[0].toolCalls[0].id", { messages: [assistant({ ...call, id: "\udc00" })] }],
    ["messages[0].toolCalls[0].function", { messages: [assistant({ ...call, function: 1 })] }],
    ["tools[0].name", { tools: [{ name: "" }] }],
    ["context[0].value", { context: [{ description: "d", value: 1 }] }],
    ["resume[0].status", { resume: [{ interruptId: "i", status: "maybe" }] }],
    ["resume[0].interruptId", { resume: [{ interruptId: "", status: "resolved" }] }],
  ])("names %s", (member, members) => {
    const refusal = refusalOf(request(members));
    expect(refusal).toMatchObject({ code: "invalid_input", status: 400, member });
    expect(refusal.message).toContain(member);
  });

  it("refuses another major version before judging its shape", () => {
    expect(refusalOf({ protocolVersion: "2.0" })).toMatchObject({
      code: "unsupported_version",
      status: 400,
      member: "protocolVersion",
    });
  });

  it.each([
    ["extra", { extra: 1 }],
    ['["a\\nb"]', { "a\nb": 1 }],
    ["messages[0].createdAt", { messages: [{ ...user(""), createdAt: 1 }] }],
    ["messages[0].content[0].type", { messages: [user([{ type: "hologram" }])] }],
  ])("includes the unknown %s when strict", (member, members) => {
    expect(refusalOf(request(members), { strict: true })).toMatchObject({ status: 400, member });
  });
});

describe("a limit", () => {
  const tooLarge = { code: "input_too_large", status: 413 };

  it("on bytes lets exactly that many through, in any form", () => {
    const object = request({ messages: [user("é😀")] });
    const text = JSON.stringify(object);
    const bodyBytes = Buffer.byteLength(text);
    for (const source of [object, text, Buffer.from(text), new TextEncoder().encode(text).buffer]) {
      expect(parseInput(source, { limits: { bodyBytes } }).input.messages).toHaveLength(1);
      expect(refusalOf(source, { limits: { bodyBytes: bodyBytes - 1 } })).toMatchObject(tooLarge);
    }
  });

  it.each([
    ["messages", 10_000, user("")],
    ["tools", 512, { name: "t" }],
    ["context", 512, { description: "", value: "" }],
  ])("on %s is %i by default", (member, limit, entry) => {
    const holding = (length) => request({ [member]: Array(length).fill(entry) });
    expect(parseInput(holding(limit)).input[member]).toHaveLength(limit);
    const options = { limits: { [member]: undefined } };
    expect(refusalOf(holding(limit + 1), options)).toMatchObject({ ...tooLarge, member });
  });

  it("on depth counts the root as a level", () => {
    expect(parseInput(withState(nested(63))).json).toContain(nested(63));
    expect(refusalOf(withState(nested(64))).code).toBe("malformed_input");
  });

  it("on an id counts characters, not code units", () => {
    expect(parseInput(request({ runId: "😀".repeat(255) })).input.runId).toHaveLength(510);
  });

  it("on values counts each value and each member's name, however the text is written", () => {
    const count = (value) =>
      typeof value !== "object" || value === null
        ? 1
        : Object.values(value).reduce<number>(
            (sum, item) => sum + count(item) + (Array.isArray(value) ? 0 : 1),
            1,
          );
    const property = fc.property(fc.jsonValue({ maxDepth: 4 }), (value) => {
      const object = request({ state: [value, [], {}, '\\",:[{', "\\"] });
      const values = count(object);
      const spaced = JSON.stringify(object, null, "\t").replace("[]", "[ \r\n]");
      for (const source of [object, JSON.stringify(object), spaced]) {
        expect(parseInput(source, { limits: { values } }).input.runId).toBe("r");
        expect(refusalOf(source, { limits: { values: values - 1 } })).toMatchObject(tooLarge);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  it("stops an object that is small in memory, and whose text would be endless", () => {
    let doubled: unknown = [];
    for (let level = 0; level < 50; level++) doubled = [doubled, doubled];
    const repeated = Array(100_000).fill("x".repeat(100_000));
    for (const state of [doubled, repeated, Array(2 ** 32 - 1)]) {
      expect(refusalOf(request({ state }))).toMatchObject(tooLarge);
    }
  });
});

it.each([
  ["a Node stream", Readable.from(["{}"])],
  ["a web stream", new Blob(["{}"]).stream()],
  ["a Request", new Request("http://localhost", { method: "POST", body: "{}" })],
  ["a promise", Promise.resolve(request())],
])("%s is the host's mistake, and is named as that", (_name, source) => {
  expect(() => parseInput(source)).toThrow(ConfigurationError);
  expect(() => parseInput(source)).toThrow("Read it first");
});
