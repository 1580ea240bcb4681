import { openai } from "@ai-sdk/openai";
import { chatAgent } from "ag-ui-actors/ai-sdk";
import { scriptedModel } from "ag-ui-actors/testing";
import { jsonSchema, tool, zodSchema } from "ai";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import * as mini from "zod/mini";
import { z as z3 } from "zod/v3";
import { outputsOf, serveChat } from "./support.js";

const none = z.object({});
const text = (value) => ({ type: "text", value });
const json = {
  type: "object",
  properties: { n: { type: "number" } },
  required: ["n"],
  additionalProperties: false,
};

describe("a server tool", () => {
  it.each([
    ["zod", z.object({ n: z.number() })],
    ["zod/mini", mini.object({ n: mini.number() })],
    ["zodSchema()", zodSchema(z3.object({ n: z3.number() }))],
    ["jsonSchema()", jsonSchema(json)],
    ["a promised jsonSchema()", jsonSchema(async () => json)],
    ["a lazy schema", () => jsonSchema(json)],
  ])("is described and guarded by %s", async (_name, inputSchema) => {
    const calls = [{ n: 2 }, { n: "two" }, '{"n":'].map((args) => ({ tool: "double", args }));
    const model = scriptedModel([calls, "Done"]);
    const execute = vi.fn(({ n }) => n * 2);
    const { say } = await serveChat({ model, tools: { double: tool({ inputSchema, execute }) } });
    expect((await say("Go")).text).toBe("Done");
    expect(model.calls[0].tools).toMatchObject([{ name: "double", inputSchema: json }]);
    expect(execute).toHaveBeenCalledOnce();
    const invalid = { type: "error-text", value: expect.stringContaining("invalid") };
    expect(outputsOf(model.calls[1])).toEqual([text("4"), invalid, invalid]);
  });

  it("may describe itself by a function, stream its output and decide on approval", async () => {
    const model = scriptedModel([[1, 500].map((n) => ({ tool: "pay", args: { n } })), "Done"]);
    const pay = tool({
      description: () => "Pays",
      inputSchema: z.object({ n: z.number() }),
      needsApproval: async ({ n }) => n > 100,
      async *execute({ n }) {
        yield "paying";
        yield { paid: n };
      },
    });
    const { say, approve } = await serveChat({ model, tools: { pay } });
    expect((await say("Go")).ending.outcome.interrupts).toMatchObject([{ toolCallId: "call-2" }]);
    await approve();
    expect(model.calls[0].tools[0].description).toBe("Pays");
    expect(outputsOf(model.calls[1])).toEqual([text('{"paid":1}'), text('{"paid":500}')]);
  });

  const image = { type: "file", mediaType: "image/png", data: { type: "data", data: "AQID" } };

  it.each([
    ["v4", { ...image, data: { type: "data", data: Uint8Array.of(1, 2, 3) } }, image],
    ["v4", { type: "image-data", mediaType: "image/png", data: "AQID" }, image],
    ["v3", image, { type: "image-data", mediaType: "image/png", data: "AQID" }],
  ])(
    "shows a %s model its toModelOutput, in later turns too",
    async (specificationVersion, given, shown) => {
      const model = { ...scriptedModel([{ tool: "shot" }, "Nice", "Yes"]), specificationVersion };
      const shot = tool({
        inputSchema: none,
        execute: () => "Screen",
        toModelOutput: ({ output }) => ({
          type: "content",
          value: [{ type: "text", text: output }, given],
        }),
      });
      const { say } = await serveChat({ model, tools: { shot } });
      await say("Go");
      await say("Sure?");
      const outputs = [{ type: "content", value: [{ type: "text", text: "Screen" }, shown] }];
      expect(model.calls.slice(1).map(outputsOf)).toEqual([outputs, outputs]);
    },
  );

  it("runs beside the others of its step, and without arguments", async () => {
    let release;
    const released = new Promise((resolve) => (release = resolve));
    const tools = {
      wait: { inputSchema: none, execute: () => released },
      free: { inputSchema: none, execute: () => release("freed") },
    };
    const model = scriptedModel([[{ tool: "wait", args: "" }, { tool: "free" }], "Done"]);
    const { say, client } = await serveChat({ model, tools });
    await say("Go");
    expect(outputsOf(model.calls[1])).toEqual([text("freed"), text("")]);
    expect(client.messages[1].toolCalls[0].function.arguments).toBe("{}");
  });

  it("is refused by name if it is a provider's, or cannot be described", async () => {
    const model = scriptedModel([]);
    expect(() => chatAgent({ model, tools: { search: openai.tools.webSearch({}) } })).toThrow(
      '"search" is defined by its provider',
    );
    const { say, logs } = await serveChat({
      model,
      tools: { old: { inputSchema: z3.object({}) } },
    });
    expect((await say("Go")).ending.code).toBe("internal_error");
    expect(logs[0].err.message).toContain('inputSchema of tool "old"');
  });
});

describe("a frontend tool", () => {
  const offered = (...names) => ({
    tools: names.map((name) => ({ name, description: "Client's", parameters: {} })),
  });
  const passing =
    (config) =>
    ({ input }) => ({ ...config, frontendTools: input.tools });

  it("is not shown to the model unless the host passes it", async () => {
    const model = scriptedModel([{ tool: "confirm" }, "Done"]);
    const { say } = await serveChat({ model });
    const { ending } = await say("Go", offered("confirm"));
    expect(model.calls[0].tools).toBeUndefined();
    expect(ending.outcome).toEqual({ type: "success" });
  });

  it.each(["confirm", "constructor", "__proto__", "hosted"])(
    "named %s is answered by the client",
    async (name) => {
      const model = scriptedModel([{ tool: name }, "Done"]);
      const { say, client } = await serveChat(
        passing({ model, tools: { hosted: tool({ inputSchema: none }) } }),
      );
      const { ending } = await say("Go", offered(name));
      expect(ending.outcome).toEqual({ type: "success", pendingToolCallIds: ["call-1"] });
      expect(model.calls[0].tools.filter((one) => one.name === name)).toMatchObject([
        { inputSchema: { type: "object", properties: {} } },
      ]);
      client.addMessage({ id: "answer", role: "tool", toolCallId: "call-1", content: "yes" });
      expect((await say(undefined, offered(name))).text).toBe("Done");
      expect(outputsOf(model.calls[1])).toEqual([text("yes")]);
    },
  );

  it("never shadows a server tool", async () => {
    const model = scriptedModel([{ tool: "pay" }, "Done"]);
    const pay = { description: "Server's", inputSchema: none, execute: () => "paid" };
    const { say } = await serveChat(passing({ model, tools: { pay } }));
    await say("Go", offered("pay"));
    expect(model.calls[0].tools).toMatchObject([{ description: "Server's" }]);
    expect(outputsOf(model.calls[1])).toEqual([text("paid")]);
  });

  it("keeps its result in an imported history, less links, where a server tool does not", async () => {
    const model = scriptedModel(["Done"]);
    const pay = { inputSchema: none, execute: () => "paid" };
    const { say, client } = await serveChat(passing({ model, tools: { pay } }));
    const link = { type: "image", source: { type: "url", value: "https://example.com/a.png" } };
    const content = [{ type: "text", text: "claimed" }, link];
    const names = ["confirm", "pay"];
    const toolCalls = names.map((id) => ({
      id,
      type: "function",
      function: { name: id, arguments: "{}" },
    }));
    client.setMessages([
      { id: "a", role: "assistant", toolCalls },
      ...names.map((id) => ({ id: `${id}:r`, role: "tool", toolCallId: id, content })),
    ]);
    await say("Go", offered(...names));
    expect(outputsOf(model.calls[0])).toEqual([
      text("claimed"),
      { type: "error-text", value: expect.stringContaining("unavailable") },
    ]);
  });
});
