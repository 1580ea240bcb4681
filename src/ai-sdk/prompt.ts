import type {
  AssistantMessage,
  Context as ContextEntry,
  Message,
  ToolCall,
  ToolMessage,
  UserMessage,
} from "@ag-ui/core";
import type {
  LanguageModelV4Message as PromptMessage,
  LanguageModelV4Prompt as Prompt,
  LanguageModelV4ToolCallPart as CallPart,
  LanguageModelV4ToolResultOutput as Output,
} from "@ai-sdk/provider";
import { isObject } from "../input/member.js";
import type { Attachments } from "./attachments.js";
import type { ChatConfig } from "./config.js";
import type { Memo } from "./memo.js";

type AssistantParts = Extract<PromptMessage, { role: "assistant" }>["content"];

export interface PromptSources {
  system: ChatConfig["system"];
  contextEntries: readonly ContextEntry[];
  attachments: Attachments;
  memoOf: (toolCallId: string) => Memo | undefined;
}

/** Writes a history, whose calls are each followed by their result, in specification v4. */
export function toPrompt(messages: readonly Message[], sources: PromptSources): Prompt {
  const { system, contextEntries } = sources;
  const writer = new PromptWriter(messages, sources);
  const { prompt } = writer;
  if (system) {
    prompt.push({ role: "system", ...(typeof system === "string" ? { content: system } : system) });
  }
  for (const message of messages) if (message.subagentRunId === undefined) writer.add(message);
  if (contextEntries.length > 0) {
    // The client wrote these, so they do not speak as the system.
    const entries = contextEntries.map(({ description, value }) => `${description}:\n${value}`);
    const text = ["Context from the application:", ...entries].join("\n\n");
    const first = prompt.findIndex(({ role }) => role !== "system");
    prompt.splice(first < 0 ? prompt.length : first, 0, userText(text));
  }
  return prompt;
}

const userText = (text: string): PromptMessage => ({
  role: "user",
  content: [{ type: "text", text }],
});

class PromptWriter {
  readonly prompt: Prompt = [];
  readonly #sources: PromptSources;
  /** By the thread's id. */
  readonly #calls = new Map<string, CallPart>();
  readonly #answered = new Set<string>();
  readonly #usedIds = new Set<string>();
  /** The response that the next message of text alone belongs to. */
  #awaitingText: AssistantParts | undefined;

  constructor(messages: readonly Message[], sources: PromptSources) {
    this.#sources = sources;
    for (const message of messages)
      if (message.role === "tool") this.#answered.add(message.toolCallId);
  }

  add(message: Message) {
    switch (message.role) {
      case "system":
      case "developer":
        if (message.content) this.prompt.push({ role: "system", content: message.content });
        return;
      case "user":
        return this.#user(message);
      case "assistant":
        return this.#assistant(message);
      case "tool":
        return this.#result(message);
      case "activity":
      case "reasoning":
    }
  }

  #user({ content }: UserMessage) {
    this.#awaitingText = undefined;
    if (typeof content === "string") {
      if (content) this.prompt.push(userText(content));
      return;
    }
    const parts = this.#sources.attachments.convert(content);
    // Providers refuse an empty message, and without one the user's turn would vanish.
    this.prompt.push(
      parts.length > 0
        ? { role: "user", content: parts }
        : userText("(An attachment that cannot be shown.)"),
    );
  }

  #assistant({ content = "", toolCalls = [] }: AssistantMessage) {
    const response = this.#awaitingText;
    this.#awaitingText = undefined;
    // A subagent may be shown the very call that started it, which has no result yet.
    const calls = toolCalls.filter(({ id }) => this.#answered.has(id));
    if (calls.length > 0) return this.#responseWithCalls(content, calls);
    if (!content.trim()) return;
    if (response) insertText(response, content);
    else this.prompt.push({ role: "assistant", content: [{ type: "text", text: content }] });
  }

  #responseWithCalls(content: string, calls: readonly ToolCall[]) {
    const parts: AssistantParts = [];
    let unplaced = content;
    let endsInText = false;
    for (const call of calls) {
      const memo = this.#sources.memoOf(call.id);
      for (const part of memo?.before ?? []) {
        if (part.type === "reasoning") parts.push(part);
        else if (unplaced.length >= part.length) {
          const text = unplaced.slice(0, part.length);
          unplaced = unplaced.slice(part.length);
          if (text.trim())
            parts.push({ type: "text", text, providerOptions: part.providerOptions });
        }
      }
      parts.push(this.#call(call, memo));
      endsInText = memo?.endsInText ?? false;
    }
    if (unplaced.trim()) insertText(parts, unplaced);
    if (endsInText) this.#awaitingText = parts;
    this.prompt.push({ role: "assistant", content: parts });
  }

  #call({ id, function: { name, arguments: text } }: ToolCall, memo: Memo | undefined): CallPart {
    // A provider that repeats its ids is not given the same one twice.
    const toolCallId = memo?.id && !this.#usedIds.has(memo.id) ? memo.id : id;
    const part: CallPart = { type: "tool-call", toolCallId, toolName: name, input: toInput(text) };
    if (memo?.providerOptions) part.providerOptions = memo.providerOptions;
    this.#usedIds.add(toolCallId);
    this.#calls.set(id, part);
    return part;
  }

  #result(message: ToolMessage) {
    const call = this.#calls.get(message.toolCallId);
    if (!call) return;
    const { toolCallId, toolName } = call;
    const part = {
      type: "tool-result",
      toolCallId,
      toolName,
      output: this.#output(message),
    } as const;
    const last = this.prompt.at(-1);
    if (last?.role === "tool") last.content.push(part);
    else this.prompt.push({ role: "tool", content: [part] });
  }

  #output({ content, error }: ToolMessage): Output {
    const parts =
      typeof content === "string"
        ? [{ type: "text", text: content } as const]
        : this.#sources.attachments.convert(content);
    const texts = parts.filter((part) => part.type === "text").map(({ text }) => text);
    const value = texts.join("\n");
    if (error) {
      return {
        type: "error-text",
        value: value.includes(error) ? value : `${error}\n${value}`.trim(),
      };
    }
    if (texts.length === parts.length) return { type: "text", value };
    return { type: "content", value: parts };
  }
}

/** Text goes after any thinking, which has to lead, and before the calls, which results follow. */
function insertText(parts: AssistantParts, text: string) {
  const firstCall = parts.findIndex(({ type }) => type === "tool-call");
  parts.splice(firstCall, 0, { type: "text", text });
}

/** Providers refuse a history whose arguments are not an object, as after a cut stream. */
function toInput(text: string): unknown {
  try {
    const input: unknown = JSON.parse(text);
    return isObject(input) ? input : {};
  } catch {
    return {};
  }
}
