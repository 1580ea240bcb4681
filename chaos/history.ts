import type { AGUIEvent, Message } from "@ag-ui/core";
import type { LanguageModelV4Prompt } from "@ai-sdk/provider";
import type { Effect, Part } from "../test/cluster/support/host.js";

/** What one reader got of a run, over however many connections. */
export interface Stream {
  ids: number[];
  events: AGUIEvent[];
}

export interface RunHistory {
  runId: string;
  messages: Message[];
  streams: Stream[];
  /** Read once all faults are over. */
  stored?: Stream;
}

/** Everything that was seen of one thread from outside the app processes. */
export class ThreadHistory {
  readonly threadId: string;
  readonly runs: RunHistory[] = [];
  /** The events of each whole reload of the thread. */
  readonly reloads: AGUIEvent[][] = [];
  /** Each call to the model, as its run and how far that had got. */
  readonly modelCalls: string[] = [];
  readonly effects: Effect[] = [];
  /** The calls that the user approved. */
  readonly approved = new Set<string>();
  lastPrompt: LanguageModelV4Prompt = [];
  stuck: string | undefined;
  readonly #watchers: (() => void)[] = [];

  constructor(threadId: string) {
    this.threadId = threadId;
  }

  /** Resolves when a run next calls the model or a tool, and so is known to be under way. */
  nextActivity(): Promise<void> {
    return new Promise((resolve) => this.#watchers.push(resolve));
  }

  #noteActivity(): void {
    for (const wake of this.#watchers.splice(0)) wake();
  }

  /** The model: it calls the tool that the user names, and otherwise answers in text. */
  answer(runId: string, prompt: LanguageModelV4Prompt): Part[] {
    this.modelCalls.push(`${runId} with ${prompt.length} messages`);
    this.lastPrompt = prompt;
    this.#noteActivity();
    const words = ["a", "b", "c", "d"].flatMap((word) => [`${runId}${word} `, { waitMs: 30 }]);
    const last = prompt.at(-1)!;
    const tool = last.role === "user" && /lookup|refund|reserve/.exec(JSON.stringify(last))?.[0];
    return tool ? [...words, { tool, id: `call-${runId}`, args: { orderId: runId } }] : words;
  }

  /** The tools: each leaves an effect, and gives a receipt. */
  execute(effect: Effect): string {
    this.effects.push(effect);
    this.#noteActivity();
    return receiptOf(effect.toolCallId);
  }
}

export const receiptOf = (toolCallId: string) => `receipt for ${toolCallId}`;

export const isTerminal = (event: AGUIEvent | undefined) =>
  event?.type === "RUN_FINISHED" || event?.type === "RUN_ERROR";

/** The outcome's type, or the failure's code. */
export function endingOf({ events }: Stream): string | undefined {
  const last = events.at(-1);
  if (last?.type === "RUN_FINISHED") return last.outcome?.type;
  return last?.type === "RUN_ERROR" ? last.code : undefined;
}
