import type { Tool as FrontendTool } from "@ag-ui/core";
import type {
  LanguageModelV4FunctionTool as Definition,
  LanguageModelV4ToolChoice,
} from "@ai-sdk/provider";
import type { Tool } from "../agent/agent.js";
import { RunError } from "../errors.js";
import { isObject } from "../input/member.js";
import type { ChatConfig, ChatTool } from "./config.js";
import { toolSchema } from "./schemas.js";
import { toContent, type ModelOutput } from "./tool-output.js";

type GivenTool<Context> = ChatTool<unknown, Context> & {
  toModelOutput?(call: {
    toolCallId: string;
    input: unknown;
    output: unknown;
  }): ModelOutput | PromiseLike<ModelOutput>;
};

/** A run's tools, as the model sees them and as the runtime runs them. */
export interface Toolbox<Context> {
  definitions: Definition[];
  server: Record<string, Tool<unknown, Context>>;
  /** The names of those that the client answers. */
  frontend: Set<string>;
}

export async function openToolbox<Context>(
  config: ChatConfig<Context>,
  context: Context,
): Promise<Toolbox<Context>> {
  const definitions: Definition[] = [];
  // With no prototype, a model that calls "constructor" finds nothing.
  const server = Object.create(null) as Toolbox<Context>["server"];
  const frontend = new Set<string>();

  const own = Object.entries(config.tools ?? {}) as [string, GivenTool<Context>][];
  for (const [name, tool] of own) {
    const { json, standard } = await toolSchema(name, tool.inputSchema);
    const { description, strict, inputExamples, providerOptions } = tool;
    definitions.push({
      type: "function",
      name,
      description: typeof description === "function" ? description({ context }) : description,
      inputSchema: json,
      strict,
      inputExamples: inputExamples as Definition["inputExamples"],
      providerOptions,
    });
    if (tool.execute) server[name] = adapt(tool, standard);
    else frontend.add(name);
  }
  for (const tool of config.frontendTools ?? []) {
    if (tool.name in server || frontend.has(tool.name)) continue;
    definitions.push(defineFrontend(tool));
    frontend.add(tool.name);
  }
  return { definitions, server, frontend };
}

/** Clients often describe "no parameters" as nothing or `{}`, which providers refuse. */
const defineFrontend = ({ name, description, parameters }: FrontendTool): Definition => ({
  type: "function",
  name,
  description: description || undefined,
  inputSchema: { type: "object", properties: {}, ...(isObject(parameters) && parameters) },
});

function adapt<Context>(
  tool: GivenTool<Context>,
  inputSchema: Tool["inputSchema"],
): Tool<unknown, Context> {
  return {
    inputSchema,
    needsApproval: tool.needsApproval,
    idempotent: tool.idempotent,
    redact: tool.redact,
    ask: tool.ask?.bind(tool),
    execute(args, options) {
      const output = tool.execute!(args, options);
      return isAsyncIterable(output) ? lastOf(output) : output;
    },
    toModelContent: tool.toModelOutput
      ? async (output, { toolCallId, args }) =>
          toContent(await tool.toModelOutput!({ toolCallId, input: args, output }))
      : tool.toModelContent?.bind(tool),
  };
}

const isAsyncIterable = (value: unknown): value is AsyncIterable<unknown> =>
  isObject(value) && Symbol.asyncIterator in value;

/** An AI SDK tool may yield provisional outputs before its result. */
async function lastOf(outputs: AsyncIterable<unknown>) {
  let last: unknown;
  for await (const output of outputs) last = output;
  return last;
}

export function chooseTool(
  choice: ChatConfig["toolChoice"] = "auto",
  definitions: readonly Definition[],
  hasResult: boolean,
): LanguageModelV4ToolChoice | undefined {
  const isForced = choice !== "auto" && choice !== "none";
  const fits = ({ name }: Definition) => typeof choice === "string" || choice.toolName === name;
  if (!definitions.some(fits)) {
    if (isForced) throw new RunError("invalid_tool_choice");
    return undefined;
  }
  if (isForced && hasResult) return { type: "auto" };
  return typeof choice === "string" ? { type: choice } : choice;
}
