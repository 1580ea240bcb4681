import { mongoStore } from "ag-ui-actors/mongodb";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { freshDb } from "../support/mongo.js";
import { mockedModel, providers } from "./providers.js";
import { serveChat } from "./support.js";

const order = z.object({ orderId: z.string() });
const callTo = (name, orderId) => ({ name, arguments: JSON.stringify({ orderId }) });
const data = (type, mimeType, value) => ({ type, source: { type: "data", value, mimeType } });

describe.each(Object.keys(providers))("%s", (provider) => {
  it("holds a conversation whose tool results only the model sees", async () => {
    const { mock, model, requests } = await mockedModel(provider);
    const usage = { prompt_tokens: 10, completion_tokens: 3, input_tokens: 10, output_tokens: 3 };
    mock.onMessage("Thanks", { content: "Any time." });
    mock.on({ hasToolResult: true }, { content: "Both have shipped.", usage });
    mock.onMessage("Where", {
      content: "Let me look.",
      toolCalls: [callTo("lookup", "A1"), callTo("lookup", "B2")],
      usage,
    });
    const execute = vi.fn(({ orderId }) => ({ address: `PRIVATE-${orderId}` }));
    const { say, client } = await serveChat(({ input }) => ({
      model,
      system: "You help with orders.",
      messages: input.messages,
      tools: { lookup: { description: "Finds an order", inputSchema: order, execute } },
    }));

    const first = await say("Where are A1 and B2?");
    expect(first.text).toBe("Let me look.Both have shipped.");
    expect(first.ofType("TOOL_CALL_ARGS").length).toBeGreaterThan(2);
    expect(first.ending).toMatchObject({
      outcome: { type: "success" },
      usage: [{ provider: provider.split(" ")[0].toLowerCase(), inputTokens: 20, totalTokens: 26 }],
    });
    const second = await say("Thanks");
    expect(second.text).toBe("Any time.");

    expect(execute.mock.calls.map(([args]) => args.orderId)).toEqual(["A1", "B2"]);
    const results = client.messages.filter(({ role }) => role === "tool");
    expect(results.map(({ content }) => content)).toEqual(["[redacted]", "[redacted]"]);
    expect(first.wire + second.wire).not.toContain("PRIVATE");
    expect(requests).toHaveLength(3);
    for (const sent of requests.slice(1).map((request) => JSON.stringify(request))) {
      expect(sent.match(/PRIVATE-\w+/g)).toEqual(["PRIVATE-A1", "PRIVATE-B2"]);
      expect(sent).toContain("You help with orders.");
      expect(sent).not.toContain("[redacted]");
    }
  });

  it("is sent the attachments that it can take, and answers without the rest", async () => {
    const { mock, model, requests } = await mockedModel(provider);
    mock.onMessage(/./, { content: "Seen." });
    const { say } = await serveChat({ model });
    const csv = btoa("item,price");
    const { text } = await say([
      { type: "text", text: "Look" },
      data("image", "image/png", "iVBORw0KGgoAAAAN"),
      data("document", "application/pdf", "JVBERi0xLjQK"),
      data("document", "text/csv", csv),
      data("video", "video/mp4", "VIDEOVIDEO00"),
    ]);
    expect(text).toBe("Seen.");
    expect(requests).toHaveLength(1);
    const sent = JSON.stringify(requests[0]);
    expect(sent).toContain("iVBORw0KGgoAAAAN");
    expect(sent).toContain("JVBERi0xLjQK");
    expect(sent).toMatch(new RegExp(`item,price|${csv}`));
    expect(sent).not.toContain("VIDEOVIDEO00");
  });
});

describe("a tool loop that an approval and a restart split", () => {
  async function refundAfterThinking(provider, response, settings = {}) {
    const { mock, model, requests } = await mockedModel(provider);
    mock.on({ hasToolResult: true }, { content: "Refunded." });
    mock.onMessage("Refund", { reasoning: "PRIVATE thought", ...response });
    const execute = vi.fn(() => "done");
    const tools = { refund: { inputSchema: order, needsApproval: true, execute } };
    const db = freshDb();
    const serve = async () =>
      serveChat({ model, tools, ...settings }, { store: await mongoStore(db) });

    const before = await serve();
    const paused = await before.say("Refund them");
    expect(paused.ending.outcome.type).toBe("interrupt");
    expect(execute).not.toHaveBeenCalled();
    await before.runtime.close();

    const after = await serve();
    after.client.setMessages(before.client.messages);
    const resumed = await after.say(undefined, {
      runId: "resume",
      resume: paused.ending.outcome.interrupts.map(({ id }) => ({
        interruptId: id,
        status: "resolved",
      })),
    });
    expect(resumed.text).toBe("Refunded.");
    expect(execute).toHaveBeenCalledTimes(response.toolCalls.length);
    expect(paused.wire + resumed.wire).not.toContain("PRIVATE");
    return requests[1];
  }

  it.each([["Refunding."], [undefined]])(
    "sends Anthropic its signed thinking back (text: %s)",
    async (content) => {
      const { messages } = await refundAfterThinking(
        "Anthropic",
        {
          content,
          reasoningSignature: "PRIVATE-signature",
          redactedThinking: ["PRIVATE-blob"],
          toolCalls: [callTo("refund", "A1"), callTo("refund", "B2")],
        },
        { providerOptions: { anthropic: { thinking: { type: "enabled", budgetTokens: 1024 } } } },
      );
      expect(messages.map(({ role }) => role)).toEqual(["user", "assistant", "user"]);
      expect(messages[1].content).toMatchObject([
        { type: "redacted_thinking", data: "PRIVATE-blob" },
        { type: "thinking", thinking: "PRIVATE thought", signature: "PRIVATE-signature" },
        ...(content ? [{ type: "text", text: content }] : []),
        { type: "tool_use", input: { orderId: "A1" } },
        { type: "tool_use", input: { orderId: "B2" } },
      ]);
    },
  );

  it("refers OpenAI to its stored reasoning item", async () => {
    const { input } = await refundAfterThinking("OpenAI Responses", {
      toolCalls: [callTo("refund", "A1")],
    });
    expect(input.slice(1)).toMatchObject([
      { type: "item_reference", id: expect.stringMatching(/^rs/) },
      { type: "function_call", name: "refund" },
      { type: "function_call_output", output: "done" },
    ]);
  });

  it("sends OpenAI its encrypted reasoning when it stores nothing", async () => {
    const { input } = await refundAfterThinking(
      "OpenAI Responses",
      { toolCalls: [callTo("refund", "A1")] },
      { providerOptions: { openai: { store: false } } },
    );
    expect(input[1]).toMatchObject({ type: "reasoning", encrypted_content: expect.any(String) });
  });
});
