import type { Interrupt } from "@ag-ui/core";
import { createStore } from "@xstate/store";
import type { RunId, RunReport, ThreadSummary, UnknownCall } from "../../../runtime/api.js";
import { fetchJson, messageOf, runPath, threadPath, type RunTarget } from "../api.js";

export interface Listing<Item> {
  items: Item[];
  hasMore: boolean;
}

export interface Lists {
  threads: Listing<ThreadSummary>;
  runs: Listing<RunReport>;
  interrupts: Listing<Interrupt & RunId>;
  calls: Listing<UnknownCall>;
}

export interface ConsoleState {
  /** What the address names. Without a run, it is the thread's latest. */
  chosen: Partial<RunTarget>;
  /** How many pages of each list the reader has asked for. */
  pages: Record<keyof Lists, number>;
  lists?: Lists;
  /** Why the lists are not up to date. */
  outage?: string;
  /** Why the last cancel failed. */
  refusal?: string;
}

/** The page is served at the path that the routes are under. */
export const base = location.pathname.replace(/\/+$/, "");

const initial: ConsoleState = {
  chosen: {},
  pages: { threads: 1, runs: 1, interrupts: 1, calls: 1 },
};

export const store = createStore({
  context: initial,
  on: {
    navigated: (state, { chosen }: Pick<ConsoleState, "chosen">) => ({
      ...state,
      chosen,
      refusal: undefined,
    }),
    extended: (state, { list }: { list: keyof Lists }) => ({
      ...state,
      pages: { ...state.pages, [list]: state.pages[list] + 1 },
    }),
    listed: (state, { lists }: { lists: Lists }) => ({ ...state, lists, outage: undefined }),
    lost: (state, { outage }: { outage: string }) => ({ ...state, outage }),
    cancelAnswered: (state, { refusal }: { refusal?: string }) => ({ ...state, refusal }),
  },
});

/** The run to show. With nothing chosen, the console follows the scope's latest. */
export function shownRun({ chosen, lists }: ConsoleState): RunTarget | undefined {
  const { threadId = lists?.threads.items[0]?.threadId } = chosen;
  const { runId = lists?.runs.items.find((run) => run.threadId === threadId)?.runId } = chosen;
  return threadId === undefined || runId === undefined ? undefined : { threadId, runId };
}

async function read<Name extends keyof Lists>(name: Name, path: string): Promise<Lists[Name]> {
  type Page = Record<Name, unknown[]> & { cursor?: string };
  const items = [];
  let cursor: string | undefined = "";
  for (
    let left = store.getSnapshot().context.pages[name];
    left > 0 && cursor !== undefined;
    left--
  ) {
    const page: Page = await fetchJson<Page>(`${base}${path}?cursor=${cursor}`);
    items.push(...page[name]);
    cursor = page.cursor;
  }
  return { items, hasMore: cursor !== undefined } as Lists[Name];
}

let latestRefresh = 0;

export async function refresh(): Promise<void> {
  const mine = ++latestRefresh;
  try {
    const [threads, interrupts, calls] = await Promise.all([
      read("threads", "/threads"),
      read("interrupts", "/interrupts"),
      read("calls", "/unknown-calls"),
    ]);
    const { threadId = threads.items[0]?.threadId } = store.getSnapshot().context.chosen;
    const runs =
      threadId === undefined
        ? { items: [], hasMore: false }
        : await read("runs", `${threadPath(threadId)}/runs`);
    if (mine === latestRefresh)
      store.trigger.listed({ lists: { threads, runs, interrupts, calls } });
  } catch (error) {
    if (mine === latestRefresh) store.trigger.lost({ outage: messageOf(error) });
  }
}

export function showMore(list: keyof Lists): void {
  store.trigger.extended({ list });
  void refresh();
}

export async function cancel(run: RunTarget): Promise<void> {
  const refusal = await fetchJson(`${base}${runPath(run)}/cancel`, { method: "POST" }).then(
    () => undefined,
    messageOf,
  );
  store.trigger.cancelAnswered({ refusal });
  await refresh();
}
