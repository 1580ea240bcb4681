import type { RunRecord } from "ag-ui-actors";
import type { Db } from "mongodb";
import type { Cluster } from "./cluster.js";

/** An owner learns of its loss a little after it. */
const LOGGED_AFTER_MS = 3000;

/** The runs that ended as `worker_lost` though nothing was done to their owner while they were live. */
export async function lostRuns(db: Db, { owners }: Cluster) {
  const failed = await db
    .collection<{ record: string }>("agui_runs")
    .find({ status: "failed" })
    .toArray();
  const unexplained = failed
    .map(({ record }) => JSON.parse(record) as RunRecord)
    .filter(
      ({ snapshot: { context } }) =>
        context.ending?.type === "failed" && context.ending.code === "worker_lost",
    )
    .filter(
      ({ key, createdAt, updatedAt }) =>
        !owners.get(key)?.troubles.some(({ from, to }) => from <= updatedAt && to >= createdAt),
    );
  return unexplained.map(({ threadId, runId, key, createdAt, updatedAt }) => {
    const logs = (owners.get(key)?.logs ?? []).filter(
      ({ at }) => at >= createdAt && at <= updatedAt + LOGGED_AFTER_MS,
    );
    const messages = [...new Set(logs.map(({ message }) => message))];
    return `${threadId}: ${runId}, after ${updatedAt - createdAt} ms. Its owner logged ${JSON.stringify(messages)}`;
  });
}
