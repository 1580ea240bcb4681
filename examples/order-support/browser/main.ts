import "../../../src/inspect/browser/theme.css";
import { actorsOf } from "../../../src/inspect/browser/actors.js";
import { diagnose } from "../../../src/inspect/browser/diagnosis.js";
import { badge, eachFrame, h, render, renderFollowing } from "../../../src/inspect/browser/dom.js";
import { createStatecharts } from "../../../src/inspect/browser/statecharts.js";
import { createRunWatcher } from "../../../src/inspect/browser/watch.js";
import { createChat, type ChatState, type Transport } from "./chat.js";
import { conversation } from "./messages.js";
import "./page.css";

// The address names the thread and the transport, which is all that a reload needs.
const address = new URLSearchParams(location.search);
const isNew = !address.get("thread");
const threadId = address.get("thread") || `chat-${crypto.randomUUID().slice(0, 8)}`;
function remember(name: string, value: string): void {
  address.set(name, value);
  history.replaceState(null, "", `?${address}`);
}
remember("thread", threadId);

const chat = createChat(threadId, address.get("transport") === "websocket" ? "websocket" : "sse");
// The charts are a second viewer of the run, so they carry on when the chat's connection drops.
const watcher = createRunWatcher("/agent");
const charts = createStatecharts();

const toolbar = h("div", { class: "toolbar" });
const log = h("div", { class: "log", role: "log", "aria-label": "Conversation", tabindex: "0" });
const input = h("input", {
  "aria-label": "Message",
  placeholder: "Ask about an order",
  autocomplete: "off",
});
const actions = h("span", {});
const form = h("form", {}, input, actions);
const caption = h("p", { class: "card caption" });

document.body.append(
  h(
    "header",
    { class: "masthead" },
    h("h1", {}, "Order support"),
    h("p", { class: "muted" }, "an ag-ui-actors example"),
    h("a", { href: "/" }, "New chat"),
    h("a", { href: `/console#${new URLSearchParams({ threadId })}` }, "Console"),
  ),
  h("main", { class: "card" }, toolbar, log, form),
  h("aside", { "aria-label": "Statecharts" }, caption, charts.element),
);

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const text = input.value.trim();
  if (!text || chat.store.getSnapshot().context.busy) return;
  input.value = "";
  log.scrollTop = log.scrollHeight;
  void chat.send(text);
});

function controls({ transport, connection, busy }: ChatState) {
  const option = (value: Transport, label: string) => {
    const onclick = () => {
      chat.use(value);
      remember("transport", value);
    };
    return h("button", { "aria-pressed": String(value === transport), onclick }, label);
  };
  return [
    h(
      "div",
      { class: "switch", role: "group", "aria-label": "Transport" },
      option("sse", "SSE"),
      option("websocket", "WebSocket"),
    ),
    h("span", { role: "status" }, badge(connection)),
    h(
      "button",
      { "aria-disabled": String(!busy), onclick: () => busy && chat.drop() },
      "Drop connection",
    ),
  ];
}

const drawChat = eachFrame(() => {
  const state = chat.store.getSnapshot().context;
  const focused = document.activeElement;
  render(toolbar, controls(state));
  // A screen reader then reads an answer once, not at every word.
  log.ariaBusy = String(state.busy);
  renderFollowing(log, conversation(state, chat));
  render(
    actions,
    state.busy
      ? h("button", { type: "button", "data-key": "stop", onclick: chat.stop }, "Stop")
      : h("button", { class: "primary" }, "Send"),
  );
  if (!focused?.isConnected) input.focus({ preventScroll: true });
});

const drawCharts = eachFrame(() => {
  const run = watcher.store.getSnapshot().context;
  const actors = actorsOf(run);
  const status = run.report?.status;
  const sentence = run.target
    ? diagnose(run, actors, Date.now())
    : "These machines light up as a run moves through them.";
  render(caption, badge(status ?? "idle", status ?? "no run"), run.problem ?? sentence);
  charts.show(actors);
});

chat.store.subscribe(({ context: { runId } }) => {
  watcher.watch(runId === undefined ? undefined : { threadId, runId });
  drawChat();
});
watcher.store.subscribe(drawCharts);

drawChat();
drawCharts();
input.focus({ preventScroll: true });
if (!isNew) void chat.connect();
