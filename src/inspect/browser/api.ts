import type { RunId } from "../../runtime/api.js";

export type RunTarget = Omit<RunId, "scope">;

export const threadPath = (threadId: string) => `/threads/${encodeURIComponent(threadId)}`;

export const runPath = ({ threadId, runId }: RunTarget) =>
  `${threadPath(threadId)}/runs/${encodeURIComponent(runId)}`;

/** Rejects with a sentence that is fit to show. */
export async function fetchJson<Value>(url: string, init?: RequestInit): Promise<Value> {
  const response = await fetch(url, init).catch((cause: unknown) => {
    throw new Error("The server cannot be reached.", { cause });
  });
  if (response.ok) return (await response.json()) as Value;
  const refusal = (await response.json().catch(() => ({}))) as { message?: string };
  throw new Error(refusal.message ?? `The server answered with status ${response.status}.`);
}

export const messageOf = (error: unknown) =>
  error instanceof Error ? error.message : String(error);
