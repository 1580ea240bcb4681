import type { AGUIEvent } from "@ag-ui/core";
import { createStore } from "@xstate/store";
import type { RunReport } from "../../runtime/api.js";
import { fetchJson, messageOf, runPath, type RunTarget } from "./api.js";

/** One event, or several deltas in a row as one. */
export interface Entry {
  first: number;
  last: number;
  event: AGUIEvent;
}

export interface WatchedRun {
  target?: RunTarget;
  entries: Entry[];
  report?: RunReport;
  /** Tools' names by call. An earlier run's call is named only until it leaves the record. */
  names: ReadonlyMap<string, string>;
  /** When this page last got an event. */
  heardAt: number;
  problem?: string;
}

const GATHER_MS = 30;
const POLL_MS = 1000;

export const isTerminal = ({ type }: { type: string }) =>
  type === "RUN_FINISHED" || type === "RUN_ERROR";

function textDelta(event: AGUIEvent | undefined) {
  if (!event || !("delta" in event) || typeof event.delta !== "string") return undefined;
  const id = "toolCallId" in event ? event.toolCallId : "messageId" in event && event.messageId;
  return { of: `${event.type} ${id}`, text: event.delta };
}

function fold(known: Entry[], arrived: Entry[]): Entry[] {
  const entries = [...known];
  for (const entry of arrived) {
    const previous = entries.at(-1);
    const [before, delta] = [textDelta(previous?.event), textDelta(entry.event)];
    if (previous && delta && before?.of === delta.of) {
      const event = { ...previous.event, delta: before.text + delta.text } as AGUIEvent;
      entries[entries.length - 1] = { ...previous, last: entry.last, event };
    } else entries.push(entry);
  }
  return entries;
}

/** Follows one run at a time, by the attach and record routes under `base`. Any instance serves them. */
export function createRunWatcher(base: string) {
  const blank: WatchedRun = { entries: [], names: new Map(), heardAt: 0 };
  const store = createStore({
    context: blank,
    on: {
      chosen: (_, { target }: { target?: RunTarget }): WatchedRun => ({ ...blank, target }),
      heard: (run, { entries, at }: { entries: Entry[]; at: number }) => ({
        ...run,
        entries: fold(run.entries, entries),
        heardAt: at,
      }),
      read(run, { report }: { report: RunReport }) {
        if (report.revision < (run.report?.revision ?? 0)) return run;
        const named = report.calls.map(({ toolCallId, name }) => [toolCallId, name] as const);
        return { ...run, report, names: new Map([...run.names, ...named]), problem: undefined };
      },
      failed: (run, { problem }: { problem: string }) => ({ ...run, problem }),
    },
  });

  function follow(url: string, signal: AbortSignal): void {
    const arrived: Entry[] = [];
    let source: EventSource;
    let cursor = 0;
    let ended = false;

    const readRecord = () =>
      fetchJson<RunReport>(url, { signal }).then(
        (report) => signal.aborted || store.trigger.read({ report }),
        (error: unknown) => signal.aborted || store.trigger.failed({ problem: messageOf(error) }),
      );
    function publish() {
      if (signal.aborted) return;
      const entries = arrived.splice(0);
      store.trigger.heard({ entries, at: Date.now() });
      if (entries.some(({ event }) => !textDelta(event))) void readRecord();
    }
    function listen() {
      source = new EventSource(`${url}/events?after=${cursor}`);
      source.onmessage = ({ data, lastEventId }: MessageEvent<string>) => {
        const event = JSON.parse(data) as AGUIEvent;
        cursor = Number(lastEventId);
        ended = isTerminal(event);
        if (ended) source.close();
        if (arrived.push({ first: cursor, last: cursor, event }) === 1)
          setTimeout(publish, GATHER_MS);
      };
    }

    // A claim or a decision changes the record and publishes no event.
    const timer = setInterval(() => {
      const { report, problem } = store.getSnapshot().context;
      const undecided = report?.interrupts.some(({ status }) => status === "pending");
      if (!ended || undecided || problem) void readRecord();
      // An EventSource gives up for good after an error status, such as a proxy's during a restart.
      if (!ended && !problem && source.readyState === EventSource.CLOSED) listen();
    }, POLL_MS);
    signal.addEventListener("abort", () => {
      clearInterval(timer);
      source.close();
    });
    listen();
    void readRecord();
  }

  let current: { url?: string; stop: AbortController } | undefined;
  function watch(target: RunTarget | undefined): void {
    const url = target && base + runPath(target);
    if (url === current?.url) return;
    current?.stop.abort();
    current = { url, stop: new AbortController() };
    store.trigger.chosen({ target });
    if (url) follow(url, current.stop.signal);
  }

  return { store, watch };
}
