import type { ContentPart, Message } from "@ag-ui/core";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { AgentRun, Question } from "./agent.js";
import type { RedactionPolicy } from "./redaction.js";

/** What is known about a call before it runs. */
export interface CallInfo<Context = unknown> {
  toolCallId: string;
  scope: string;
  context: Context;
  /** The history that the run started from. */
  messages: readonly Message[];
}

export interface Progress {
  value?: number;
  total?: number;
  message?: string;
}

export interface ExecuteOptions<Context = unknown> extends CallInfo<Context> {
  abortSignal: AbortSignal;
  /** The same for every attempt at this call, and for no other call. */
  idempotencyKey: string;
  /** The validated answer to the tool's `ask`. */
  answer: unknown;
  /** Reports progress, which clients see if the host publishes it. */
  progress: (progress: Progress) => void;
  /** The run, for subagents, state and custom events. */
  run: AgentRun<Context>;
}

// Written as methods, whose parameters are bivariant, so that a record can hold tools whose
// arguments differ.
export interface Tool<Args = unknown, Context = unknown> {
  description?: string;
  /** A zod schema, or any other Standard Schema. Arguments that fail it never reach the tool. */
  inputSchema: StandardSchemaV1<unknown, Args>;
  /** Whether a person has to approve the call first. */
  needsApproval?:
    | boolean
    | { check(args: Args, call: CallInfo<Context>): boolean | PromiseLike<boolean> }["check"];
  /** A question that a person has to answer first, if there is one. */
  ask?(
    args: Args,
    call: CallInfo<Context>,
  ): Omit<Question, "name"> | undefined | PromiseLike<Omit<Question, "name"> | undefined>;
  /** Lets an approved call whose outcome is unknown run again, under the same `idempotencyKey`. */
  idempotent?: boolean;
  /** Replaces the runtime's policy for this tool. */
  redact?: RedactionPolicy;
  /** Its value is the result: a string as it is, anything else as JSON. */
  execute(args: Args, options: ExecuteOptions<Context>): unknown;
  /** What the model is given in place of the value that `execute` returned. */
  toModelContent?(
    output: unknown,
    call: { toolCallId: string; args: Args },
  ): string | ContentPart[] | PromiseLike<string | ContentPart[]>;
}

export type Tools<Context = unknown> = Readonly<Record<string, Tool<unknown, Context>>>;

/** Types a tool's arguments from its schema, where it is written apart from an agent. */
export const defineTool = <Args, Context = unknown>(tool: Tool<Args, Context>) => tool;
