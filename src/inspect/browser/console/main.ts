import "../theme.css";
import { actorsOf, type Actors } from "../actors.js";
import { diagnose } from "../diagnosis.js";
import { badge, eachFrame, h, render, renderFollowing, type Child } from "../dom.js";
import { createStatecharts } from "../statecharts.js";
import { createRunWatcher, type WatchedRun } from "../watch.js";
import { ago, sidebar } from "./lists.js";
import { base, cancel, refresh, shownRun, store } from "./store.js";
import { timeline } from "./timeline.js";
import "./console.css";

const REFRESH_MS = 2000;

const watcher = createRunWatcher(base);
const charts = createStatecharts();
const lists = h("nav", { "aria-label": "Threads and runs" });
const summary = h("section", { class: "card summary", "aria-label": "Run" });
const events = h("ol", { "aria-label": "Events" });

document.body.append(
  h(
    "header",
    { class: "masthead" },
    h("h1", {}, "Runs"),
    h("p", { class: "muted" }, "ag-ui-actors console"),
    h("a", { href: "#" }, "Follow the latest run"),
  ),
  lists,
  h(
    "main",
    {},
    summary,
    charts.element,
    h("section", { class: "card timeline" }, h("h2", {}, "Events"), events),
  ),
);

function describe(run: WatchedRun, actors: Actors): Child {
  const { target, report } = run;
  if (!target) return h("p", { class: "muted" }, "No run to show. One appears here as it starts.");
  const stop = { "data-key": target.runId, onclick: () => void cancel(target) };
  return [
    h(
      "div",
      {},
      h("h2", {}, report ? `Run ${report.turn}` : "Run"),
      report && badge(report.status),
      h("code", { class: "muted" }, `${target.threadId} / ${target.runId}`),
      report && h("span", { class: "muted" }, `Started ${ago(report.createdAt)}`),
      report?.sequence === 0 && h("button", stop, "Cancel run"),
    ),
    (report || !run.problem) && h("p", { class: "diagnosis" }, diagnose(run, actors, Date.now())),
  ];
}

const draw = eachFrame(() => {
  const state = store.getSnapshot().context;
  const run = watcher.store.getSnapshot().context;
  const actors = actorsOf(run);
  const problem = state.outage ?? state.refusal ?? run.problem;
  render(lists, state.lists && sidebar(state.lists, run.target));
  render(
    summary,
    describe(run, actors),
    problem && h("p", { class: "problem", role: "alert", "data-key": "problem" }, problem),
  );
  charts.show(actors);
  renderFollowing(events, timeline(run.entries));
});

store.subscribe(({ context }) => {
  watcher.watch(shownRun(context));
  draw();
});
watcher.store.subscribe(draw);

function navigate(): void {
  const { threadId, runId } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  store.trigger.navigated({ chosen: { threadId, runId } });
  void refresh();
}
addEventListener("hashchange", navigate);
navigate();

async function keepFresh(): Promise<void> {
  if (!document.hidden) await refresh();
  setTimeout(() => void keepFresh(), REFRESH_MS);
}
setTimeout(() => void keepFresh(), REFRESH_MS);
