import { emit, setup } from "xstate";

export interface TextContext {
  messageId: string;
  kind: "text" | "reasoning";
}

export type TextEvent =
  | { type: "delta"; empty: boolean }
  /** A relayed agent opened the message itself. */
  | { type: "open" }
  | { type: "close" };

export type TextEffect = { type: "start" } | { type: "end" };

/** One text or reasoning message. Deltas pass only while it is open, and change no state there. */
export const textMachine = setup({
  types: {} as { context: TextContext; input: TextContext; events: TextEvent; emitted: TextEffect },
  actions: {
    startMessage: emit({ type: "start" }),
    endMessage: emit({ type: "end" }),
  },
  guards: { hasContent: ({ event }) => event.type === "delta" && !event.empty },
}).createMachine({
  id: "text",
  context: ({ input }) => input,
  initial: "idle",
  states: {
    idle: { on: { delta: { guard: "hasContent", target: "open" }, open: "open", close: "closed" } },
    open: { entry: "startMessage", exit: "endMessage", on: { close: "closed" } },
    closed: { type: "final" },
  },
});
