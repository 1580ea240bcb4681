import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { createRuntime, defineTool, memoryStore, type Agent } from "ag-ui-actors";
import { chatAgent } from "ag-ui-actors/ai-sdk";
import { scriptedModel } from "ag-ui-actors/testing";
import { dynamicTool, jsonSchema, tool, type ToolSet } from "ai";
import { openai as openaiV3 } from "openai-v3";
import { expectTypeOf } from "vitest";
import { z } from "zod";

interface User {
  name: string;
}
type Order = { orderId: string };

const model = openai("gpt-5");
const inputSchema = z.object({ orderId: z.string() });

for (const other of [model, openaiV3("gpt-5"), anthropic("claude-sonnet-4-5"), scriptedModel([])]) {
  chatAgent({ model: other });
}

export const inline: Agent<User> = chatAgent({
  model,
  tools: {
    refund: {
      inputSchema,
      description: ({ context }) => context.name,
      needsApproval: (args, { context }) => args.orderId === context.name,
      execute(args, { context, idempotencyKey }) {
        expectTypeOf(args).toEqualTypeOf<Order>();
        expectTypeOf(context).toEqualTypeOf<User>();
        expectTypeOf(idempotencyKey).toEqualTypeOf<string>();
      },
    },
    count: {
      inputSchema: jsonSchema<{ n: number }>({ type: "object" }),
      execute: (args) => expectTypeOf(args).toEqualTypeOf<{ n: number }>(),
    },
    confirm: { inputSchema },
  },
});

createRuntime<User>({
  store: memoryStore(),
  agent: chatAgent(async ({ input, scope, context }) => ({
    model,
    system: `${scope} ${context.name}`,
    messages: input.messages,
    frontendTools: input.tools,
    toolChoice: "auto",
    tools: {
      refund: defineTool({
        inputSchema,
        execute(args, options) {
          expectTypeOf(args).toEqualTypeOf<Order>();
          expectTypeOf(options.context).toEqualTypeOf<User>();
        },
      }),
      annotated: {
        inputSchema,
        execute: (_args: Order, options) => expectTypeOf(options.context).toEqualTypeOf<User>(),
      },
    },
  })),
});

const sdkTools = {
  plain: tool({ inputSchema, execute: async ({ orderId }) => orderId }),
  frontend: tool({ inputSchema: jsonSchema<Order>({ type: "object" }) }),
  dynamic: dynamicTool({ inputSchema, execute: async () => 1 }),
  full: tool({
    description: () => "Described",
    inputSchema,
    needsApproval: ({ orderId }) => orderId === "",
    async *execute() {
      yield 1;
    },
    toModelOutput: ({ output }) => ({ type: "json", value: output }),
  }),
};
chatAgent({ model, tools: sdkTools });
chatAgent({ model, tools: sdkTools as ToolSet });
chatAgent(() => ({ model, tools: sdkTools }));
chatAgent(() => ({ model, tools: sdkTools as ToolSet }));
chatAgent({ model, tools: { ...sdkTools, own: { inputSchema, execute: (args) => args.orderId } } });

// @ts-expect-error A model is an object, not a name.
chatAgent({ model: "openai/gpt-5" });
// @ts-expect-error A tool needs a schema.
chatAgent({ model, tools: { refund: { execute: () => 1 } } });
// @ts-expect-error The schema has no such member.
chatAgent({ model, tools: { refund: { inputSchema, execute: (args) => args.amount } } });
// @ts-expect-error A misspelt option would leave the tool ungated.
chatAgent({ model, tools: { refund: { inputSchema, needApproval: true } } });
