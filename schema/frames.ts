import { z } from "zod";
import { runStatusSchema } from "./documents.js";
import { refusalSchema } from "./errors.js";

const id = z.string().min(1);
const sequence = z.int().nonnegative();

/** What a client sends over a WebSocket, other than a bare `RunAgentInput`. */
export const clientFrameSchema = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("attach"),
    threadId: id,
    runId: id,
    after: sequence.optional(),
    catchUp: z.boolean().optional(),
  }),
  z.object({
    type: z.literal("connect"),
    threadId: id,
    follow: z.boolean().optional(),
    since: id.optional(),
  }),
  /** Without ids, it means the run or thread that the socket is streaming. */
  z.object({ type: z.literal("cancel"), threadId: id.optional(), runId: id.optional() }),
]);

/** `status` is what the same request would get over HTTP. */
const refusal = refusalSchema.extend({ status: z.int() });

/** What a server sends over a WebSocket, other than bare AG-UI events. */
export const serverFrameSchema = z.discriminatedUnion("type", [
  /** The exchange is over, and all of its events were sent. */
  z.object({ type: z.literal("end") }),
  /** The exchange is over, and had no events. */
  refusal.extend({ type: z.literal("refused") }),
  /** The next event's number, where counting would not give it. From 0 on, events have none. */
  z.object({ type: z.literal("sequence"), next: sequence }),
  z.object({ type: z.literal("heartbeat") }),
  /** Answers a cancel with the run's record, whose outcome may be an earlier one. */
  z.object({
    type: z.literal("cancel_done"),
    run: z.looseObject({ threadId: id, runId: id, status: runStatusSchema }),
  }),
  refusal.extend({ type: z.literal("cancel_refused") }),
]);

export type ClientFrame = z.infer<typeof clientFrameSchema>;
export type ServerFrame = z.infer<typeof serverFrameSchema>;
