import type { Message, MessagesSnapshotEvent } from "@ag-ui/core";
import { callsOf } from "./messages.js";

/** Whether a held message outlives a snapshot that leaves it out, as it does in the stock client. */
export function outlives({ messages, metadata }: MessagesSnapshotEvent) {
  const roles = new Set(messages.map(({ role }) => role));
  const types = activityTypesOf(metadata?.["@ag-ui/client"]);
  return (message: Message): boolean => {
    if (message.role === "activity" && types !== undefined)
      return types !== null && !types.includes(message.activityType);
    return (
      (message.role === "activity" || message.role === "reasoning") && !roles.has(message.role)
    );
  };
}

/** The activity types that a snapshot says it has all of. `null` is every type. */
function activityTypesOf(claim: unknown): unknown[] | null | undefined {
  if (claim === undefined) return undefined;
  if (typeof claim !== "object" || claim === null || Array.isArray(claim)) return [];
  const types = (claim as Record<string, unknown>).authoritativeActivityTypes;
  if (types === undefined || types === null) return types;
  return Array.isArray(types) && types.every((type) => typeof type === "string") ? types : [];
}

/** Moves each result that another message parts from its call, as the stock client does. */
export function withResultsAtCalls(messages: Message[]): Message[] {
  const isAside = ({ role }: Message) => role === "activity" || role === "reasoning";
  const groups: Message[][] = [[]];
  for (const message of messages) {
    if (message.role === "tool" || isAside(message)) groups.at(-1)!.push(message);
    else groups.push([message]);
  }
  const groupOf = new Map(
    groups.flatMap((group) => group.flatMap(callsOf).map(({ id }) => [id, group] as const)),
  );
  const strays = groups.flatMap((group) =>
    group.flatMap((message) => {
      const home = message.role === "tool" ? groupOf.get(message.toolCallId) : undefined;
      return home && home !== group ? [{ message, group, home }] : [];
    }),
  );
  for (const { message, group } of strays) group.splice(group.indexOf(message), 1);
  for (const { message, home } of strays) {
    // Reasoning belongs to the message after it.
    const last = home.findLastIndex((held) => !isAside(held));
    const reasoning = home.findIndex(({ role }, index) => index > last && role === "reasoning");
    home.splice(reasoning < 0 ? home.length : reasoning, 0, message);
  }
  return groups.flat();
}
