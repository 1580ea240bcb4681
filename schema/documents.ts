import type { ContentPart, Interrupt, Message, TokenUsage } from "@ag-ui/core";
import { z } from "zod";

/** Raised whenever a stored shape, or the name of a machine state, changes. */
export const FORMAT = 1;

const format = z.literal(FORMAT);
const count = z.int().nonnegative();
const epochMs = z.number();

/** A value whose shape AG-UI defines. It was validated on its way in, so it is only typed here. */
const protocolValue = <T>(name: string) => z.unknown().describe(`AG-UI ${name}`) as z.ZodType<T>;

/** What XState's `getPersistedSnapshot` returns. Contexts never hold users' JSON. */
const snapshotOf = <Value extends z.ZodType, Context extends z.ZodType>(
  value: Value,
  context: Context,
) => z.looseObject({ status: z.enum(["active", "done"]), value, context });

export const runStatusSchema = z.enum([
  "reserved",
  "started",
  "succeeded",
  "interrupted",
  "cancelled",
  "failed",
]);

const runSnapshot = snapshotOf(
  z.union([runStatusSchema.exclude(["started"]), z.object({ started: z.literal("working") })]),
  z.object({
    runId: z.string(),
    ending: z
      .discriminatedUnion("type", [
        z.object({ type: z.literal("success") }),
        z.object({ type: z.literal("interrupt") }),
        z.object({ type: z.literal("cancelled"), reason: z.string() }),
        z.object({ type: z.literal("failed"), code: z.string() }),
      ])
      .optional(),
  }),
);

const toolSnapshot = snapshotOf(
  z.union([
    z.enum([
      "streaming",
      "ready",
      "awaitingApproval",
      "approved",
      "relayed",
      "unknown",
      "delegated",
      "done",
      "errored",
      "denied",
    ]),
    z.object({ executing: z.enum(["claiming", "reclaiming", "running"]) }),
  ]),
  z.object({
    toolCallId: z.string(),
    name: z.string(),
    executor: z.enum(["server", "client", "relay"]),
  }),
);

const interruptSnapshot = snapshotOf(
  z.enum(["pending", "approved", "denied", "cancelled", "expired"]),
  z.object({
    interruptId: z.string(),
    toolCallId: z.string().optional(),
    argumentsDigest: z.string().optional(),
    expiresAt: epochMs,
    answerDigest: z.string().optional(),
  }),
);

const storedInterrupt = z.object({
  snapshot: interruptSnapshot,
  kind: z.enum(["approval", "question"]),
  /** What the agent calls its question. */
  name: z.string().optional(),
  /** A relayed agent's own id for it. Ours differs if the thread had used that one before. */
  agentId: z.string().optional(),
  /** The turn that last put it to the client. A resume extends that turn's history. */
  turn: count,
  interrupt: protocolValue<Interrupt>("Interrupt"),
});

const thread = {
  format,
  scope: z.string(),
  threadId: z.string(),
  /** The `key` of the thread's first run. It tells a thread from a deleted one of the same id. */
  epoch: z.string(),
};

/** One run. It changes only under its revision, and never once it has ended. */
export const runRecordSchema = z.object({
  ...thread,
  runId: z.string(),
  /** Random, and unique among all runs. */
  key: z.string(),
  /** The run's place in its thread, from 1. Taking the next number is taking the thread's slot. */
  turn: count,
  digest: z.string(),
  parentRunId: z.string().optional(),
  revision: count,
  /** Unique to each attempted change, so that a repeated write can recognise itself. */
  writeId: z.string(),
  /** The runtime instance that admitted the run. */
  owner: z.string(),
  leaseMs: z.number(),
  createdAt: epochMs,
  updatedAt: epochMs,
  /** The top-level state of `snapshot`. */
  status: runStatusSchema,
  snapshot: runSnapshot,
  /** The number of the terminal event; 0 while the run is live. */
  sequence: count,
  /** Interrupts that the run raised, took over open, or decided. */
  interrupts: z.array(storedInterrupt),
  /** Until when an interrupt stays open; absent if none is. */
  awaitingUntil: epochMs.optional(),
  /** Calls that have no recorded result yet. */
  calls: z.array(toolSnapshot),
  /** Whether this or an earlier run may have stored a call. */
  usedTools: z.boolean(),
  history: z.object({
    /** The turn whose history this run extends, up to a message or else whole. */
    follows: z.object({ turn: count, messageId: z.string().optional() }).optional(),
    /** The last message and a digest of the user's: enough to see that an input extends this run. */
    lastMessageId: z.string().optional(),
    userDigest: z.string(),
  }),
  /** What the terminal event carries besides the ending and the interrupts. */
  outcome: z
    .object({
      result: z.unknown().optional(),
      usage: z.array(protocolValue<TokenUsage>("TokenUsage")).optional(),
      pendingToolCallIds: z.array(z.string()).optional(),
      unknownToolCallIds: z.array(z.string()).optional(),
    })
    .optional(),
});

/** The messages that a run's input, or its output, added to the thread, and the state after. */
export const contentSchema = z.object({
  messages: z.array(protocolValue<Message>("Message")),
  state: z.unknown().optional(),
  /** What a message snapshot did to earlier turns' messages. */
  edits: z
    .object({ removed: z.array(z.string()), replaced: z.array(protocolValue<Message>("Message")) })
    .optional(),
});

const resultContent = protocolValue<string | ContentPart[]>("tool result content");

/**
 * How far a call has got. A write counts only if it raises the stage, so a late "not run" from a
 * process that lost its run cannot hide an execution by another.
 */
export const callStage = { open: 0, notRun: 1, unknown: 2, resolved: 3 } as const;

/** One tool call and its true result. */
export const callRecordSchema = z.object({
  ...thread,
  toolCallId: z.string(),
  runId: z.string(),
  stage: z.literal(Object.values(callStage)),
  updatedAt: epochMs,
  snapshot: toolSnapshot,
  /** Absent if the run's process died before storing them. */
  arguments: z.string().optional(),
  parentMessageId: z.string().optional(),
  /** What the provider needs back with the call, such as signed thinking. */
  memo: z.unknown().optional(),
  result: z
    .object({
      /** What the model is given. */
      content: resultContent,
      /** What clients are given, where that differs. */
      published: resultContent.optional(),
    })
    .optional(),
});

/** Consecutive published events of one run. */
export const journalEntrySchema = z.object({
  ...thread,
  runKey: z.string(),
  first: count,
  last: count,
  /** One event's JSON on each line. */
  events: z.string(),
});

export type RunStatus = z.infer<typeof runStatusSchema>;
export type RunRecord = z.infer<typeof runRecordSchema>;
export type StoredInterrupt = z.infer<typeof storedInterrupt>;
export type ToolSnapshot = z.infer<typeof toolSnapshot>;
export type Content = z.infer<typeof contentSchema>;
export type CallRecord = z.infer<typeof callRecordSchema>;
export type JournalEntry = z.infer<typeof journalEntrySchema>;
