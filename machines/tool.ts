import { emit, setup } from "xstate";

export interface ToolContext {
  toolCallId: string;
  name: string;
  /** Who produces the result: this server, the client, or a relayed agent. */
  executor: "server" | "client" | "relay";
}

export type ToolEvent =
  | { type: "endArguments" }
  | { type: "requireApproval" }
  | { type: "approve" }
  | { type: "deny" }
  /** The run that asked for the approval, or that was given it, was stopped. */
  | { type: "withdraw" }
  | { type: "execute" }
  /** The store holds the claim, under the run's revision check. */
  | { type: "claimed" }
  | { type: "retry"; idempotent: boolean }
  | { type: "resolve" }
  | { type: "throw" }
  /** The call cannot be started: no such tool, invalid arguments, no authority. */
  | { type: "reject" }
  /** A relayed agent ended its turn and left the call to the client. */
  | { type: "delegate" }
  /** The run completed or was cancelled. */
  | { type: "stop" }
  /** The run is ending with open interrupts. */
  | { type: "pause" }
  /** The run failed, and this process knows what it had started. */
  | { type: "fail" }
  /** The run's process died, so a stored claim may or may not have been acted on. */
  | { type: "lose" };

export type ToolEffect =
  { type: "start" } | { type: "end" } | { type: "claim" } | { type: "run" } | { type: "record" };

/** One tool call. It runs at most once, after a stored claim, and ends with one result. */
export const toolMachine = setup({
  types: {} as {
    context: ToolContext;
    input: ToolContext;
    events: ToolEvent;
    emitted: ToolEffect;
    /** `outlivesRun`: the next run takes the call over. */
    tags: "settled" | "outlivesRun";
  },
  actions: {
    startCall: emit({ type: "start" }),
    endCall: emit({ type: "end" }),
    storeClaim: emit({ type: "claim" }),
    runTool: emit({ type: "run" }),
    record: emit({ type: "record" }),
  },
  guards: {
    runsOnClient: ({ context }) => context.executor === "client",
    runsInRelay: ({ context }) => context.executor === "relay",
    isIdempotent: ({ event }) => event.type === "retry" && event.idempotent,
  },
}).createMachine({
  id: "tool",
  context: ({ input }) => input,
  initial: "streaming",
  states: {
    streaming: {
      entry: "startCall",
      exit: "endCall",
      on: { endArguments: "ready" },
    },
    ready: {
      always: [
        { guard: "runsOnClient", target: "delegated" },
        { guard: "runsInRelay", target: "relayed" },
      ],
      on: {
        requireApproval: "awaitingApproval",
        execute: "executing",
        reject: "errored",
        stop: "denied",
        pause: "denied",
        fail: "denied",
      },
    },
    awaitingApproval: {
      tags: "outlivesRun",
      on: { approve: "approved", deny: "denied", withdraw: "denied" },
    },
    approved: {
      tags: "outlivesRun",
      description: "Outlives a failed run, so that the same resume can be sent again.",
      on: {
        execute: "executing",
        reject: "denied",
        deny: "denied",
        stop: "denied",
        pause: "denied",
      },
    },
    executing: {
      initial: "claiming",
      on: { lose: "unknown" },
      states: {
        claiming: {
          entry: "storeClaim",
          on: {
            claimed: "running",
            stop: "#tool.denied",
            pause: "#tool.denied",
            fail: "#tool.denied",
          },
        },
        reclaiming: {
          description: "An earlier attempt may have taken effect, so stopping here proves nothing.",
          entry: "storeClaim",
          on: {
            claimed: "running",
            stop: "#tool.unknown",
            pause: "#tool.unknown",
            fail: "#tool.unknown",
          },
        },
        running: {
          entry: "runTool",
          on: {
            resolve: "#tool.done",
            throw: "#tool.errored",
            stop: "#tool.unknown",
            pause: "#tool.unknown",
            fail: "#tool.unknown",
          },
        },
      },
    },
    relayed: {
      tags: "outlivesRun",
      on: {
        resolve: "done",
        throw: "errored",
        delegate: "delegated",
        deny: "denied",
        stop: "unknown",
        fail: "unknown",
        lose: "unknown",
      },
    },
    unknown: {
      tags: "settled",
      entry: "record",
      on: {
        resolve: "done",
        throw: "errored",
        retry: { guard: "isIdempotent", target: "executing.reclaiming" },
      },
    },
    delegated: { type: "final", tags: "settled", entry: "record" },
    done: { type: "final", tags: "settled", entry: "record" },
    errored: { type: "final", tags: "settled", entry: "record" },
    denied: { type: "final", tags: "settled", entry: "record" },
  },
});
