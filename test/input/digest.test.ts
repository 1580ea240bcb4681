import { createHash } from "node:crypto";
import { parseInput } from "ag-ui-actors";
import fc from "fast-check";
import { expect, it } from "vitest";
import { refusalOf, request, user } from "./support.js";

const digestOf = (members) => parseInput(request(members)).digest;

it("is the SHA-256 of JSON whose keys are ordered by UTF-8 length, then bytewise", () => {
  const state = { "😀": 1, "\uffffa": 2, é: 3, zz: 4, b: 5, 10: 6, 9: 7, a: [2, 1] };
  const { json, digest } = parseInput(request({ state }));
  expect(json).toBe(
    '{"runId":"r","state":{"9":7,"a":[2,1],"b":5,"10":6,"zz":4,"é":3,"\uffffa":2,"😀":1},' +
      '"tools":[],"resume":[],"context":[],"messages":[],"threadId":"t","forwardedProps":{}}',
  );
  expect(digest).toBe(createHash("sha256").update(json).digest("hex"));
});

it("ignores dropped members and spelled-out defaults, and nothing else", () => {
  expect(digestOf({ extra: 1, tools: [], state: {}, resume: null })).toBe(digestOf({}));
  const changes = [
    {},
    { runId: "r2" },
    { protocolVersion: "1.0" },
    { forwardedProps: { a: null } },
    { resume: [{ interruptId: "i", status: "resolved" }] },
    { messages: [user("\ud800")] },
    { messages: [user("\ud801")] },
  ];
  expect(new Set(changes.map(digestOf)).size).toBe(changes.length);
});

it("holds any JSON whole, whatever its key order and spacing", () => {
  const reversed = (_key, value) =>
    value && typeof value === "object" && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).reverse())
      : value;
  const property = fc.property(fc.jsonValue({ stringUnit: "binary", maxDepth: 5 }), (value) => {
    const text = JSON.stringify(request({ state: [value] }));
    const { json, digest } = parseInput(text);
    expect(JSON.parse(json).state).toEqual(JSON.parse(text).state);
    expect(parseInput(JSON.stringify(JSON.parse(text), reversed, 2)).digest).toBe(digest);
    expect(parseInput(json).digest).toBe(digest);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

it("gives a frozen result that shares nothing with the caller's object", () => {
  const source = request({ state: { list: [{ n: 1 }] }, extra: 1 });
  const parsed = parseInput(source);
  source.state.list[0].n = 2;
  expect(source.extra).toBe(1);
  expect(parsed.input.state.list[0].n).toBe(1);
  expect(() => (parsed.input.state.list[0].n = 3)).toThrow(TypeError);
  expect(() => parsed.input.messages.push(user(""))).toThrow(TypeError);
  expect(() => (parsed.digest = "")).toThrow(TypeError);
});

it("takes no look-alike for a parsed input", () => {
  const parsed = parseInput(request());
  expect(parseInput(parsed)).toBe(parsed);
  expect(refusalOf(JSON.parse(JSON.stringify(parsed))).member).toBe("threadId");
  expect(refusalOf(Object.create(parsed)).member).toBe("threadId");
});

it("orders any keys as a comparison of their bytes does", () => {
  const byUtf8 = (a, b) =>
    Buffer.byteLength(a) - Buffer.byteLength(b) ||
    Buffer.compare(Buffer.from(a), Buffer.from(b)) ||
    a.length - b.length ||
    (a < b ? -1 : 1);
  const unit = fc.constantFrom(
    "a",
    "b",
    "\x7f",
    "é",
    "ÿ",
    "€",
    "\ufffd",
    "\uffff",
    "\ud83d",
    "\ude00",
  );
  const property = fc.property(fc.uniqueArray(fc.string({ unit, maxLength: 4 })), (keys) => {
    const { json } = parseInput(
      request({ state: Object.fromEntries(keys.map((key) => [key, 0])) }),
    );
    expect(Object.keys(JSON.parse(json).state)).toEqual(keys.toSorted(byUtf8));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
