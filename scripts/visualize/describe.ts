import type { AnyStateNode, AnyTransitionDefinition } from "xstate";

const nameOf = (part: unknown) =>
  typeof part === "string" ? part : (part as { type: string }).type;

/** XState adds a timer's actions to a state itself, and they are functions. */
const actionsOf = (actions: readonly unknown[]) =>
  actions
    .filter((action) => typeof action !== "function")
    .map(nameOf)
    .join(", ");

function describe(transition: AnyTransitionDefinition): string {
  const { eventType, guard, actions } = transition;
  const event = "delay" in transition ? `after ${String(transition.delay)}` : eventType;
  const effects = actions.length > 0 && `/ ${actionsOf(actions)}`;
  return [event, guard && `[${nameOf(guard)}]`, effects].filter(Boolean).join(" ");
}

const transitionsOf = (node: AnyStateNode): AnyTransitionDefinition[] =>
  [...node.transitions.values(), node.always ?? []].flat();

export const descendants = (node: AnyStateNode): AnyStateNode[] =>
  Object.values(node.states).flatMap((child) => [child, ...descendants(child)]);

/** What is written in a state: its actions, and the transitions that stay in it. */
export const notesOf = (node: AnyStateNode): string[] => [
  ...(["entry", "exit"] as const)
    .filter((when) => actionsOf(node[when]))
    .map((when) => `${when} / ${actionsOf(node[when])}`),
  ...transitionsOf(node)
    .filter(({ target }) => !target)
    .map(describe),
];

/** A state's transitions, grouped by where they lead. */
export function arrowsFrom(node: AnyStateNode) {
  const byTarget = new Map<string, string[]>();
  for (const transition of transitionsOf(node)) {
    for (const { id } of transition.target ?? []) {
      byTarget.set(id, [...(byTarget.get(id) ?? []), describe(transition)]);
    }
  }
  return [...byTarget].map(([to, events]) => ({ from: node.id, to, events }));
}
