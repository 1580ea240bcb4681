import type { TokenUsage } from "@ag-ui/core";
import {
  context,
  metrics,
  SpanStatusCode,
  trace,
  type Attributes,
  type Context,
  type Span,
} from "@opentelemetry/api";
import type { Ending } from "../../machines/run.js";

const NAME = "ag-ui-actors";
const tracer = trace.getTracer(NAME);

/** A meter is bound when it is taken, so the host's SDK has to start before the runtime does. */
export function createMeters() {
  const meter = metrics.getMeter(NAME);
  const explicitBucketBoundaries = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];
  return {
    live: meter.createUpDownCounter("ag_ui.runs.live", { unit: "{run}" }),
    outcomes: meter.createCounter("ag_ui.runs.ended", { unit: "{run}" }),
    recoveries: meter.createCounter("ag_ui.runs.recovered", { unit: "{run}" }),
    firstToken: meter.createHistogram("ag_ui.run.time_to_first_token", {
      unit: "s",
      advice: { explicitBucketBoundaries },
    }),
  };
}

export type Meters = ReturnType<typeof createMeters>;

/** How a run ended, for its span and for the count of outcomes. */
export const outcomeAttributes = (status: string, ending: Ending | undefined): Attributes =>
  ending?.type === "failed"
    ? { "ag_ui.run.status": status, "error.type": ending.code }
    : { "ag_ui.run.status": status };

function end(span: Span, attributes: Attributes): void {
  span.setAttributes(attributes);
  if (attributes["error.type"]) span.setStatus({ code: SpanStatusCode.ERROR });
  span.end();
}

/** The spans of one run or subagent, in the GenAI conventions. They hold ids and names, no content. */
export class AgentTrace {
  readonly #span: Span;
  /** Absent when nothing records, which spares each run the cost of a context. */
  readonly #context: Context | undefined;
  /** A step opens at the model's first output, but its request began when the last work ended. */
  #idleSince = performance.now();
  #chat: Span | undefined;

  constructor(ids: { threadId: string; runId: string }, name?: string, parent?: AgentTrace) {
    const attributes = {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.conversation.id": ids.threadId,
      "gen_ai.agent.name": name,
      "ag_ui.run.id": ids.runId,
    };
    const within = (parent && parent.#context) ?? context.active();
    const spanName = name === undefined ? "invoke_agent" : `invoke_agent ${name}`;
    this.#span = tracer.startSpan(spanName, { attributes }, within);
    if (this.#span.isRecording()) this.#context = trace.setSpan(within, this.#span);
  }

  /** Runs the agent with its span active, so that the spans of its own requests nest under it. */
  within<Value>(act: () => Value): Value {
    return this.#context ? context.with(this.#context, act) : act();
  }

  /** Returns the function that ends the step's span. A round of tools has its calls' spans instead. */
  step(kind: "completion" | { relayed: string }): (() => void) | undefined {
    if (!this.#context) return undefined;
    if (kind !== "completion") {
      const span = tracer.startSpan(`step ${kind.relayed}`, {}, this.#context);
      return () => span.end();
    }
    const attributes = { "gen_ai.operation.name": "chat" };
    const span = tracer.startSpan(
      "chat",
      { attributes, startTime: this.#idleSince },
      this.#context,
    );
    this.#chat = span;
    return () => {
      span.end();
      this.#chat = undefined;
      this.#idleSince = performance.now();
    };
  }

  usage({ provider, model, inputTokens, outputTokens }: TokenUsage): void {
    if (model !== undefined) this.#chat?.updateName(`chat ${model}`);
    this.#chat?.setAttributes({
      "gen_ai.provider.name": provider,
      "gen_ai.request.model": model,
      "gen_ai.usage.input_tokens": inputTokens,
      "gen_ai.usage.output_tokens": outputTokens,
    });
  }

  async tool<Value>(call: { id: string; name: string }, execute: () => Value): Promise<Value> {
    if (!this.#context) return execute();
    const attributes = {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": call.name,
      "gen_ai.tool.call.id": call.id,
    };
    const span = tracer.startSpan(`execute_tool ${call.name}`, { attributes }, this.#context);
    let errorType: string | undefined;
    try {
      return await context.with(trace.setSpan(this.#context, span), execute);
    } catch (error) {
      errorType = error instanceof Error ? error.name : "_OTHER";
      throw error;
    } finally {
      end(span, { "error.type": errorType });
      this.#idleSince = performance.now();
    }
  }

  end(attributes: Attributes): void {
    end(this.#span, attributes);
  }
}
