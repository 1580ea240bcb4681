import { z } from "zod";

const id = z.string().min(1);

/** `forwardedProps["ag-ui-actors"]`: how a client says where its input belongs in the thread. */
export const threadSyncSchema = z.object({
  /**
   * Keeps the thread up to and including the message `after`, or none of it for `null`. `runId`
   * names the run whose branch has that message, in case it is no longer in view.
   */
  branch: z.object({ after: id.nullable(), runId: id.optional() }).optional(),
  /**
   * The last run that the client saw end, or `null` if it is unsure of what it holds. Either way,
   * `messages` has only what is new.
   */
  since: id.nullable().optional(),
  /** The input's state is meant as it is, even if it is `{}` or no history comes with it. */
  setsState: z.boolean().optional(),
  /** The client's own `forwardedProps`, if those are not an object. */
  forwardedProps: z.unknown().optional(),
});

export type ThreadSync = z.infer<typeof threadSyncSchema>;
