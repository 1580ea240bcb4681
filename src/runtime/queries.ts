import { z } from "zod";
import { toolMachine } from "../../machines/tool.js";
import { callStage, type RunRecord } from "../../schema/documents.js";
import { redactAll } from "../agent/redaction.js";
import { ConflictError, InputError, NotFoundError } from "../errors.js";
import { advance } from "../run/actors.js";
import { asText, callRecord, idempotencyKey, redacted } from "../run/results.js";
import type { ThreadId } from "../store/store.js";
import type { PageQuery, Runtime } from "./api.js";
import type { Instance } from "./instance.js";
import { currentReport, isoTime } from "./report.js";
import { openInterrupts } from "./resume.js";
import { checkScope } from "./settings.js";

const invalid = (member: string, problem: string) =>
  new InputError("invalid_input", `${member} ${problem}.`, { member });

/** Only the scope and the thread's id, checked: callers' objects go no further than this. */
export function threadOf({ scope, threadId }: ThreadId): ThreadId {
  checkScope(scope);
  checkId("threadId", threadId);
  return { scope, threadId };
}

function checkId(member: string, id: unknown): void {
  if (typeof id !== "string" || !id.isWellFormed())
    throw invalid(member, "must be a well-formed string");
}

/** A run, or else its thread's latest. */
export async function findRun({ store }: Instance, target: ThreadId & { runId?: string }) {
  const { runId } = target;
  if (runId !== undefined) checkId("runId", runId);
  const run = await store.find(threadOf(target), runId === undefined ? {} : { runId });
  if (!run) throw new NotFoundError(runId === undefined ? "thread" : "run");
  return run;
}

function limitOf({ limit = 50 }: PageQuery): number {
  if (Number.isInteger(limit) && limit >= 1 && limit <= 200) return limit;
  throw invalid("limit", "must be a whole number from 1 to 200");
}

function readCursor<Value>(schema: z.ZodType<Value>, { cursor }: PageQuery): Value | undefined {
  if (cursor === undefined) return undefined;
  try {
    return schema.parse(JSON.parse(Buffer.from(cursor, "base64url").toString()));
  } catch {
    throw invalid("cursor", "is not one that a page gave");
  }
}

/** Cuts a page from a result that was asked for one more, to know whether there is a next. */
function pageOf(found: RunRecord[], limit: number, positionOf: (last: RunRecord) => unknown) {
  const records = found.slice(0, limit);
  if (found.length <= limit) return { records, cursor: undefined };
  const position = JSON.stringify(positionOf(records.at(-1)!));
  return { records, cursor: Buffer.from(position).toString("base64url") };
}

const threadPosition = z.object({ createdAt: z.number(), threadId: z.string() });

async function latestRuns(
  { store }: Instance,
  query: { scope: string } & PageQuery,
  awaitingAt?: number,
) {
  checkScope(query.scope);
  const limit = limitOf(query);
  const after = readCursor(threadPosition, query);
  const found = await store.listThreads(query.scope, { limit: limit + 1, after, awaitingAt });
  return pageOf(found, limit, ({ createdAt, threadId }) => ({ createdAt, threadId }));
}

type Queries =
  "getRun" | "listRuns" | "listThreads" | "listInterrupts" | "listUnknownCalls" | "resolveCall";

/** The runtime's methods that concern stored runs and calls, and need no live run. */
export function queriesOf(instance: Instance): Pick<Runtime, Queries> {
  const { store, settings } = instance;
  return {
    getRun: async (target) => currentReport(instance, await findRun(instance, target)),

    async listRuns(query) {
      const limit = limitOf(query);
      const beforeTurn = readCursor(z.int(), query);
      const found = await store.listRuns(threadOf(query), { limit: limit + 1, beforeTurn });
      const { records, cursor } = pageOf(found, limit, ({ turn }) => turn);
      return {
        runs: await Promise.all(records.map((run) => currentReport(instance, run))),
        cursor,
      };
    },

    async listThreads(query) {
      const { records, cursor } = await latestRuns(instance, query);
      const threads = records.map(({ threadId, runId, status, updatedAt }) => ({
        threadId,
        runId,
        status,
        updatedAt: isoTime(updatedAt),
      }));
      return { threads, cursor };
    },

    async listInterrupts(query) {
      const now = settings.clock.now();
      const { records, cursor } = await latestRuns(instance, query, now);
      const interrupts = records.flatMap((run) => {
        const { scope, threadId, runId } = run;
        return openInterrupts(run, now).map((open) => ({ ...open, scope, threadId, runId }));
      });
      return { interrupts, cursor };
    },

    async listUnknownCalls(query) {
      checkScope(query.scope);
      const calls = await store.listUnknownCalls(query.scope, { limit: limitOf(query) });
      return calls.map((call) => ({
        scope: call.scope,
        threadId: call.threadId,
        runId: call.runId,
        toolCallId: call.toolCallId,
        name: call.snapshot.context.name,
        arguments: call.arguments,
        idempotencyKey: idempotencyKey(call, call.toolCallId),
        since: isoTime(call.updatedAt),
      }));
    },

    async resolveCall(target, outcome) {
      const { toolCallId } = target;
      checkId("toolCallId", toolCallId);
      const thread = await findRun(instance, threadOf(target));
      const read = async () => (await store.findCalls(thread, [toolCallId]))[0];
      const call = await read();
      if (!call) throw new NotFoundError("call");
      const failed = "error" in outcome;
      const content = failed ? outcome.error : asText(outcome.result);
      if (call.stage === callStage.unknown) {
        const snapshot = advance(toolMachine, call.snapshot, {
          type: failed ? "throw" : "resolve",
        });
        // The tool's own policy is not known here, and may be stricter than the runtime's.
        const result = redacted(content, snapshot.context.name, redactAll);
        const updatedAt = settings.clock.now();
        await store.putCalls([callRecord(thread, { ...call, snapshot, result, updatedAt })]);
      }
      // The tool's own late result may have got there first.
      if ((await read())?.result?.content !== content) {
        throw new ConflictError("stale_record", "This call's outcome is not unknown.");
      }
    },
  };
}
