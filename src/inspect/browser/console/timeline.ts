import { EventType, type AGUIEvent } from "@ag-ui/core";
import { resultStatus } from "../calls.js";
import { h, type Child } from "../dom.js";
import type { Entry } from "../watch.js";

const MOST_ENTRIES = 1000;
const MOST_CHARACTERS = 20_000;

function gistOf(event: AGUIEvent): string {
  if ("delta" in event && typeof event.delta === "string") return event.delta;
  if (event.type === EventType.TOOL_CALL_START) return event.toolCallName;
  if (event.type === EventType.TOOL_CALL_RESULT) return resultStatus(event) ?? "";
  if (event.type === EventType.RUN_FINISHED) return event.outcome?.type ?? "";
  if (event.type === EventType.RUN_ERROR) return event.code ?? "";
  if ("stepName" in event) return event.stepName;
  return ("name" in event && event.name) || "";
}

const clip = (text: string, length: number) =>
  text.length > length ? `${text.slice(0, length)}…` : text;

function row({ first, last, event }: Entry) {
  const summary = h(
    "summary",
    {},
    h("span", { class: "sequence" }, first === last ? `${first}` : `${first}–${last}`),
    h("span", { class: "type" }, event.type),
    h("span", { class: "gist" }, clip(gistOf(event), 200)),
  );
  const json = clip(JSON.stringify(event, null, 2), MOST_CHARACTERS);
  return h("li", { "data-key": `${first}` }, h("details", {}, summary, h("pre", {}, json)));
}

export const timeline = (entries: Entry[]): Child => [
  entries.length > MOST_ENTRIES && h("li", { class: "muted" }, "Earlier events are not shown."),
  entries.slice(-MOST_ENTRIES).map(row),
];
