import { emit, setup } from "xstate";

export interface TextContext {
  messageId: string;
  kind: "text" | "reasoning";
}

export type TextEvent = { type: "open" } | { type: "close" };

export type TextEffect = { type: "start" } | { type: "end" };

/** One text or reasoning message. Deltas pass only while it is open, and take no transition. */
export const textMachine = setup({
  types: {} as {
    context: TextContext;
    input: TextContext;
    events: TextEvent;
    emitted: TextEffect;
    tags: "takesDeltas";
  },
  actions: {
    startMessage: emit({ type: "start" }),
    endMessage: emit({ type: "end" }),
  },
}).createMachine({
  id: "text",
  context: ({ input }) => input,
  initial: "idle",
  states: {
    idle: { on: { open: "open" } },
    open: {
      tags: "takesDeltas",
      entry: "startMessage",
      exit: "endMessage",
      on: { close: "closed" },
    },
    closed: { type: "final" },
  },
});
