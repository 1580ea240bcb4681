import type { RunTarget } from "../api.js";
import { duration } from "../diagnosis.js";
import { badge, h, type Child } from "../dom.js";
import { showMore, type Listing, type Lists } from "./store.js";

export const ago = (time: string) => `${duration(Date.now() - Date.parse(time))} ago`;

interface Row {
  key: string;
  to: Partial<RunTarget>;
  isCurrent?: boolean;
  title: Child;
  status: string;
  detail: string;
  /** A list that belongs to this row. */
  nested?: Child;
}

function row({ key, to, isCurrent, title, status, detail, nested }: Row) {
  const href = `#${new URLSearchParams(to)}`;
  const link = h(
    "a",
    { href, "aria-current": isCurrent ? "true" : undefined },
    h("span", { class: "title" }, title),
    badge(status),
    h("span", { class: "muted" }, detail),
  );
  return h("li", { "data-key": key }, link, nested);
}

function list<Item>(
  name: keyof Lists,
  { items, hasMore }: Listing<Item>,
  rowOf: (item: Item) => Row,
) {
  return [
    h(
      "ul",
      {},
      items.map((item) => row(rowOf(item))),
    ),
    hasMore && h("button", { onclick: () => showMore(name) }, `More ${name}`),
  ];
}

const section = (title: string, empty: string | false, content: Child) =>
  h(
    "section",
    { class: "card", "aria-label": title },
    h("h2", {}, title),
    empty && h("p", { class: "muted" }, empty),
    content,
  );

export function sidebar({ threads, runs, interrupts, calls }: Lists, shown?: RunTarget): Child {
  const runRows = list("runs", runs, ({ threadId, runId, turn, status, createdAt }) => ({
    key: runId,
    to: { threadId, runId },
    isCurrent: runId === shown?.runId,
    title: `Run ${turn}`,
    status,
    detail: ago(createdAt),
  }));
  const threadRows = list("threads", threads, ({ threadId, status, updatedAt }) => ({
    key: threadId,
    to: { threadId },
    title: h("code", {}, threadId),
    status,
    detail: ago(updatedAt),
    nested: threadId === runs.items[0]?.threadId && runRows,
  }));
  const interruptRows = list(
    "interrupts",
    interrupts,
    ({ id, threadId, runId, message, reason, expiresAt }) => ({
      key: `${threadId} ${id}`,
      to: { threadId, runId },
      title: message ?? reason,
      status: "pending",
      detail: expiresAt
        ? `Expires in ${duration(Date.parse(expiresAt) - Date.now())}`
        : "No expiry",
    }),
  );
  const callRows = list(
    "calls",
    calls,
    ({ threadId, runId, toolCallId, name, since, idempotencyKey }) => ({
      key: idempotencyKey,
      to: { threadId, runId },
      title: h("code", {}, name),
      status: "unknown",
      detail: `${toolCallId}, ${ago(since)}. Idempotency key: ${idempotencyKey}`,
    }),
  );
  return [
    section(
      "Open approvals",
      interrupts.items.length === 0 && "Nothing is waiting for a person.",
      interruptRows,
    ),
    section(
      "Unknown tool calls",
      calls.items.length === 0 && "No call's outcome is in doubt.",
      callRows,
    ),
    section("Threads", threads.items.length === 0 && "No threads yet.", threadRows),
  ];
}
