import { z } from "zod";
import { toolMachine } from "../../machines/tool.js";
import { callStage } from "../../schema/documents.js";
import { redactAll } from "../agent/redaction.js";
import { ConflictError, NotFoundError } from "../errors.js";
import { advance } from "../run/actors.js";
import { asText, callRecord, idempotencyKey, redacted } from "../run/results.js";
import type { Runtime } from "./api.js";
import type { Instance } from "./instance.js";
import { checkId, findRun, latestRuns, limitOf, pageOf, readCursor, threadOf } from "./lookup.js";
import { currentReport, isoTime } from "./report.js";
import { openInterrupts } from "./resume.js";
import { checkScope } from "./settings.js";

type Queries = "getRun" | "listRuns" | "listInterrupts" | "listUnknownCalls" | "resolveCall";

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
