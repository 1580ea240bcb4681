// A LangGraph agent whose tool pauses for a person. Only its model is scripted.
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessageChunk } from "@langchain/core/messages";
import { ChatGenerationChunk } from "@langchain/core/outputs";
import { tool } from "@langchain/core/tools";
import { interrupt } from "@langchain/langgraph";
import { createReactAgent } from "@langchain/langgraph/prebuilt";
import { z } from "zod";

/** Pays when asked to. Otherwise it says what it has been shown, without quoting a result. */
function reply(messages: any[]) {
  const id = crypto.randomUUID();
  const last = messages.at(-1);
  if (last.getType() === "human" && last.content === "Pay") {
    const call = { index: 0, type: "tool_call_chunk" } as const;
    return [
      { id, content: "", tool_call_chunks: [{ ...call, id: `call_${id}`, name: "pay", args: "" }] },
      { id, content: "", tool_call_chunks: [{ ...call, args: '{"euros":5}' }] },
    ];
  }
  const asked = messages
    .filter((message) => message.getType() === "human")
    .map(({ content }) => content);
  const receipts = messages.filter(({ content }) => content === "card 4000-0000").length;
  return [
    { id, content: `Asked: ${asked.join(", ")}.` },
    { id, content: ` Receipts: ${receipts}.` },
  ];
}

class ScriptedModel extends BaseChatModel {
  _llmType() {
    return "scripted";
  }

  override bindTools() {
    return this;
  }

  override async *_streamResponseChunks(messages: any[], _options: unknown, manager?: any) {
    for (const fields of reply(messages)) {
      const chunk = new ChatGenerationChunk({
        text: fields.content,
        message: new AIMessageChunk(fields),
      });
      yield chunk;
      await manager?.handleLLMNewToken(fields.content, undefined, undefined, undefined, undefined, {
        chunk,
      });
    }
  }

  async _generate(messages: any[]) {
    const message = reply(messages)
      .map((fields) => new AIMessageChunk(fields))
      .reduce((whole, chunk) => whole.concat(chunk));
    return { generations: [{ text: message.text, message }] };
  }
}

const pay = tool(() => (interrupt("Pay?") === "yes" ? "card 4000-0000" : "Not paid"), {
  name: "pay",
  description: "Pays",
  schema: z.object({ euros: z.number() }),
});

export const graph = createReactAgent({ llm: new ScriptedModel({}), tools: [pay] });
