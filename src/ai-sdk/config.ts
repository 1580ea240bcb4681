import type { Context as ContextEntry, Message, Tool as FrontendTool } from "@ag-ui/core";
import type { SharedV3ProviderOptions as ProviderOptions } from "@ai-sdk/provider";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Tool } from "../agent/agent.js";
import { ConfigurationError } from "../errors.js";
import { refuseUnknown } from "../options.js";

/** An AI SDK provider's model. Typed by shape, since each provider pins its own specification. */
export interface ChatModel {
  readonly specificationVersion: "v3" | "v4";
  readonly provider: string;
  readonly modelId: string;
  readonly supportedUrls?: Record<string, RegExp[]> | PromiseLike<Record<string, RegExp[]>>;
  doStream(options: never): PromiseLike<{ stream: unknown }>;
}

/** What the AI SDK's `jsonSchema()` and `zodSchema()` return. */
export interface SdkSchema<Args = unknown> {
  readonly _type: Args;
  readonly jsonSchema: object | PromiseLike<object>;
  readonly validate?: (value: unknown) => Validation | PromiseLike<Validation>;
}

type Validation = { success: true; value: unknown } | { success: false; error: Error };

export type InputSchema<Args = unknown> =
  StandardSchemaV1<unknown, Args> | SdkSchema<Args> | (() => SdkSchema<Args>);

/** A tool, as written in place. Without `execute`, the client has to answer its calls. */
export interface ChatTool<Args = unknown, Context = unknown> extends Partial<
  Omit<Tool<Args, Context>, "description" | "inputSchema">
> {
  description?: string | ((options: { context: Context }) => string);
  inputSchema: InputSchema<Args>;
  strict?: boolean;
  inputExamples?: { input: NoInfer<Args> }[];
  providerOptions?: ProviderOptions;
}

/**
 * What the AI SDK's `tool()` returns, which it has already typed. The functions have no signature
 * here, because a second one would leave the parameters of a `ChatTool`'s untyped.
 */
interface SdkTool {
  description?: string | CallableFunction;
  inputSchema: object;
  needsApproval?: boolean | CallableFunction;
  execute?: CallableFunction;
  toModelOutput?: CallableFunction;
}

/** Passed to the provider as they are. */
export interface ModelSettings {
  maxOutputTokens?: number;
  temperature?: number;
  topP?: number;
  topK?: number;
  presencePenalty?: number;
  frequencyPenalty?: number;
  stopSequences?: string[];
  seed?: number;
  /** Only models of specification v4 take this. */
  reasoning?: "provider-default" | "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";
  headers?: Record<string, string | undefined>;
  providerOptions?: ProviderOptions;
}

export interface ChatConfig<
  Context = unknown,
  Args = Record<string, unknown>,
> extends ModelSettings {
  model: ChatModel;
  /** The object form carries a provider's options, such as for prompt caching. */
  system?: string | { content: string; providerOptions?: ProviderOptions };
  /** Default: the run's `input.messages`. */
  messages?: readonly Message[];
  /** Shown to the model with a user's authority. Default: the run's `input.context`. */
  contextEntries?: readonly ContextEntry[];
  tools?: { [Name in keyof Args]: ChatTool<Args[Name], Context> | SdkTool };
  /** Tools that the client answers, usually `input.tools`. Default: none. */
  frontendTools?: readonly FrontendTool[];
  /** A forced choice lapses once the model has a result, so that the turn can end. */
  toolChoice?: "auto" | "none" | "required" | { type: "tool"; toolName: string };
  /** Model responses in one run. Default: 20. */
  maxSteps?: number;
  /** Further attempts at a model call that failed before any output. Default: 2. */
  maxRetries?: number;
}

export const DEFAULT_MAX_STEPS = 20;
export const DEFAULT_MAX_RETRIES = 2;

export function checkConfig<Context>(config: ChatConfig<Context> | undefined) {
  const version = config?.model?.specificationVersion;
  if (!config || (version !== "v3" && version !== "v4")) {
    throw new ConfigurationError(
      'chatAgent needs a `model` of AI SDK specification v3 or v4, such as openai("gpt-5").',
    );
  }
  refuseUnknown(config, OPTIONS, "chatAgent");
  checkCount("maxSteps", config.maxSteps, 1);
  checkCount("maxRetries", config.maxRetries, 0);
  for (const [name, tool] of Object.entries(config.tools ?? {})) {
    if (!tool?.inputSchema) throw new ConfigurationError(`Tool "${name}" needs an inputSchema.`);
    if ("type" in tool && tool.type === "provider") {
      throw new ConfigurationError(
        `Tool "${name}" is defined by its provider. chatAgent takes only function tools.`,
      );
    }
    refuseUnknown(optionsOf(tool), TOOL_OPTIONS, `Tool "${name}"`);
  }
}

const TOOL_OPTIONS = [
  "description",
  "inputSchema",
  "execute",
  "needsApproval",
  "ask",
  "idempotent",
  "redact",
  "toModelContent",
  "toModelOutput",
  "strict",
  "inputExamples",
  "providerOptions",
  // These only describe a tool. The AI SDK and MCP clients set them, and no call depends on them.
  "type",
  "name",
  "title",
  "outputSchema",
  "annotations",
  "metadata",
  "_meta",
];

/** What the AI SDK does with a tool, and chatAgent does not. */
const SDK_ONLY = [
  "onInputStart",
  "onInputDelta",
  "onInputAvailable",
  "contextSchema",
  "deferLoading",
  "replay",
];

/** The other fields of a class's instance are its own business. */
function optionsOf(tool: object): object {
  if (Object.getPrototypeOf(tool) === Object.prototype) return tool;
  return Object.fromEntries(SDK_ONLY.map((key) => [key, Reflect.get(tool, key)]));
}

function checkCount(name: string, value: number | undefined, least: number) {
  if (value === undefined || (Number.isInteger(value) && value >= least)) return;
  throw new ConfigurationError(`chatAgent's ${name} must be an integer of at least ${least}.`);
}

const SETTINGS = [
  "maxOutputTokens",
  "temperature",
  "topP",
  "topK",
  "presencePenalty",
  "frequencyPenalty",
  "stopSequences",
  "seed",
  "reasoning",
  "headers",
  "providerOptions",
] as const satisfies (keyof ModelSettings)[];

const OPTIONS = [
  "model",
  "system",
  "messages",
  "contextEntries",
  "tools",
  "frontendTools",
  "toolChoice",
  "maxSteps",
  "maxRetries",
  ...SETTINGS,
] satisfies (keyof ChatConfig)[];

export const settingsOf = (config: ModelSettings): ModelSettings =>
  Object.fromEntries(SETTINGS.filter((name) => name in config).map((name) => [name, config[name]]));

/** The provider's name without its API's, as in "openai" for "openai.responses". */
export const vendorOf = (model: ChatModel) => model.provider.split(".")[0]!.toLowerCase();
