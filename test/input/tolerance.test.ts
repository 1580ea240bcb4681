import { HttpAgent } from "@ag-ui/client";
import { parseInput } from "ag-ui-actors";
import { expect, it, onTestFinished, vi } from "vitest";
import { request, user } from "./support.js";

const defaults = { tools: [], context: [], resume: [], state: {}, forwardedProps: {} };

it("takes a null member as absent, even when strict, and keeps nulls that are data", () => {
  const nulls = { parentRunId: null, protocolVersion: null, tools: null, context: null };
  const { input, warnings } = parseInput(
    request({
      ...nulls,
      state: null,
      forwardedProps: { a: null },
      resume: [{ interruptId: "i", status: "resolved", payload: null }],
      messages: [{ id: "a", role: "assistant", content: null, metadata: { b: null } }],
    }),
    { strict: true },
  );
  expect(input).toStrictEqual({
    ...request(defaults),
    forwardedProps: { a: null },
    resume: [{ interruptId: "i", status: "resolved" }],
    messages: [{ id: "a", role: "assistant", metadata: { b: null } }],
  });
  expect(warnings).toEqual([]);
});

it.each([false, 0, ""])("keeps %j as state and as a payload", (value) => {
  const resume = [{ interruptId: "i", status: "resolved", payload: value }];
  const { input } = parseInput(request({ state: value, resume }));
  expect([input.state, input.resume[0].payload]).toEqual([value, value]);
});

it("drops unknown members, roles and parts, and logs each warning", () => {
  const text = { type: "text", text: "hi" };
  const parts = [{ type: "hologram" }, text, { type: "image", source: { type: "ipfs" } }];
  const messages = [
    { id: "x", role: "alien" },
    { ...user(parts), createdAt: 1 },
  ];
  const logged = [];
  const logger = { warn: (_fields, message) => logged.push(message) };
  const { input, warnings } = parseInput(request({ zeta: 1, alpha: 2, messages }), { logger });

  expect(input).toStrictEqual(request({ ...defaults, messages: [user([text])] }));
  expect(warnings.map((warning) => warning.split(" ")[4])).toEqual([
    "messages[0].role",
    "messages[1].content[0].type",
    "messages[1].content[2].source.type",
    "messages[1].createdAt",
    "alpha",
    "zeta",
  ]);
  expect(logged).toEqual(warnings);
});

it("warns once for a member of every message, and a bounded number of times in all", () => {
  const messages = Array.from({ length: 500 }, (_, i) => ({ ...user("", `m${i}`), at: i }));
  expect(parseInput(request({ messages })).warnings).toHaveLength(1);
  const extras = Object.fromEntries(messages.map(({ id }) => [id.padEnd(1000, "x"), 1]));
  const { warnings } = parseInput(request(extras));
  expect(warnings).toHaveLength(21);
  expect(warnings.join("").length).toBeLessThan(3000);
});

it.each([
  ["1.0", 0],
  ["1.10", 1],
  ["latest", 1],
])("serves version %s with %i warnings", (protocolVersion, count) => {
  const { input, warnings } = parseInput(request({ protocolVersion }), { strict: true });
  expect(input.protocolVersion).toBe(protocolVersion);
  expect(warnings).toHaveLength(count);
});

it("upgrades an older client's binary parts and undescribed tools", () => {
  const parts = [
    { type: "binary", mimeType: "image/png", data: "AAAA", filename: "a.png" },
    { type: "binary", mimeType: "application/pdf", url: "https://example.com/a.pdf" },
    { type: "binary", mimeType: "audio/wav", id: "only-an-id" },
  ];
  const { input, warnings } = parseInput(
    request({ messages: [user(parts)], tools: [{ name: "t" }] }),
  );
  expect(input.messages[0].content).toEqual([
    {
      type: "image",
      source: { type: "data", value: "AAAA", mimeType: "image/png" },
      metadata: { filename: "a.png" },
    },
    { type: "document", source: { type: "url", value: parts[1].url, mimeType: "application/pdf" } },
  ]);
  expect(input.tools).toEqual([{ name: "t", description: "" }]);
  expect(warnings).toEqual([expect.stringContaining("content[2]")]);
});

it("reads bytes that start with a byte order mark", () => {
  const bytes = Buffer.from(`\ufeff${JSON.stringify(request())}\r\n`);
  expect(parseInput(bytes).digest).toBe(parseInput(request()).digest);
});

it("keeps __proto__ as data in state, and as nothing elsewhere", () => {
  const proto = '"__proto__":{"runId":"x"}';
  const { input, json } = parseInput(
    `{"threadId":"t","runId":"r","messages":[],${proto},"state":{${proto}}}`,
  );
  expect(json).toContain(`"state":{${proto}}`);
  expect(json.split("__proto__")).toHaveLength(2);
  expect(Object.getPrototypeOf(input)).toBe(Object.prototype);
});

it("gives JSON that the stock client takes as an echo without a warning", async () => {
  const image = { type: "binary", mimeType: "image/png", data: "AAAA" };
  const messages = [{ ...user([image, { type: "hologram" }]), name: null, at: 1 }];
  const { json, input } = parseInput(
    request({ protocolVersion: "1.1", state: null, extra: 1, tools: [{ name: "t" }], messages }),
  );
  const ids = '"threadId":"t","runId":"r"';
  const body = `data: {"type":"RUN_STARTED",${ids},"input":${json}}\n\ndata: {"type":"RUN_FINISHED",${ids}}\n\n`;
  const warn = vi.spyOn(console, "warn");
  onTestFinished(() => warn.mockRestore());
  const client = new HttpAgent({ url: "/", fetch: async () => new Response(body) });
  await client.runAgent();
  expect(client.messages).toEqual(input.messages);
  expect(warn).not.toHaveBeenCalled();
});
