import type { Message, ToolCall } from "@ag-ui/core";
import { resultStatus } from "../../../src/inspect/browser/calls.js";
import { badge, h, type Child } from "../../../src/inspect/browser/dom.js";
import type { Chat, ChatState } from "./chat.js";

const SUGGESTIONS = [
  "Where is order A-1001?",
  "Refund order A-1002",
  "What is your returns policy?",
];

const textOf = (content: Message["content"]) => (typeof content === "string" ? content : "");

/** A JSON object as a table. Anything else, such as arguments that are still arriving, as it is. */
function fields(json: string): Child {
  let entries: [string, unknown][];
  try {
    entries = json.startsWith("{") ? Object.entries(JSON.parse(json) as object) : [];
  } catch {
    entries = [];
  }
  if (entries.length === 0) return json && h("p", {}, json);
  const rows = entries.map(([name, value]) => [
    h("dt", {}, name),
    h("dd", {}, typeof value === "string" ? value : JSON.stringify(value)),
  ]);
  return h("dl", {}, rows);
}

function toolCard({ id, function: call }: ToolCall, state: ChatState, chat: Chat) {
  const result = state.messages.find((each) => each.role === "tool" && each.toolCallId === id);
  const interrupt = state.interrupts.find(({ toolCallId }) => toolCallId === id);
  const isAnswered = state.answers.some(({ interruptId }) => interruptId === interrupt?.id);
  const [tone, label] = result
    ? [resultStatus(result) ?? "done"]
    : interrupt
      ? ["awaitingApproval", isAnswered ? "answered" : "needs approval"]
      : state.busy
        ? ["working"]
        : ["idle", "no result"];
  const decide = (approved: boolean) => () => void chat.decide(interrupt!.id, approved);
  return h(
    "div",
    {
      class: "tool",
      "data-key": id,
      "data-tone": tone,
      role: "group",
      "aria-label": `Tool ${call.name}`,
    },
    h("header", {}, h("code", {}, call.name), badge(tone, label)),
    fields(call.arguments),
    result && h("div", { class: "result" }, fields(textOf(result.content))),
    interrupt &&
      !isAnswered &&
      h(
        "footer",
        {},
        h("span", { class: "muted" }, "Nothing runs until you decide."),
        h("button", { onclick: decide(false) }, "Deny"),
        h("button", { class: "primary", onclick: decide(true) }, "Approve"),
      ),
  );
}

function bubble(message: Message, state: ChatState, chat: Chat): Child {
  if (message.role !== "user" && message.role !== "assistant") return undefined;
  const text = textOf(message.content);
  return h(
    "div",
    { class: `message ${message.role}`, "data-key": message.id },
    text && h("p", {}, text),
    message.role === "assistant" && message.toolCalls?.map((call) => toolCard(call, state, chat)),
  );
}

const welcome = (chat: Chat) =>
  h(
    "div",
    { class: "welcome", "data-key": "welcome" },
    h("h2", {}, "How can we help?"),
    h("p", { class: "muted" }, "Ask something, and watch the run move through its machines."),
    SUGGESTIONS.map((text) => h("button", { onclick: () => void chat.send(text) }, text)),
  );

export const conversation = (state: ChatState, chat: Chat): Child => [
  state.messages.length === 0 && !state.busy && !state.problem && welcome(chat),
  state.messages.map((message) => bubble(message, state, chat)),
  state.stopped && h("p", { class: "muted", "data-key": "stopped" }, "Stopped."),
  state.problem &&
    h(
      "div",
      { class: "problem", role: "alert", "data-key": "problem" },
      state.problem,
      state.connection === "failed" &&
        h("button", { onclick: () => void chat.connect() }, "Reconnect"),
    ),
];
