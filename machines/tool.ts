import { emit, setup } from "xstate";

export interface ToolContext {
  toolCallId: string;
  name: string;
  /** Who produces the result: this server, the client, or a relayed agent. */
  executor: "server" | "client" | "relay";
}

/** A later run has taken the call over. */
export interface CarryOver {
  type: "carryOver";
  /** What that run's input did about the call's interrupts. `pending` if it left them open. */
  consent: "given" | "refused" | "pending";
  /** Whether that input answers any interrupt, this call's or another's. */
  isResume: boolean;
}

export interface RunEnded {
  type: "runEnded";
  /** `lost`: the run's process died, so a stored claim may or may not have been acted on. */
  ending: "success" | "interrupt" | "cancelled" | "failed" | "lost";
  /** False if the call was carried over from an earlier run. */
  isOwn: boolean;
  /** For a relayed call: the client offered a tool of this name, and the agent was or was not told of it. */
  offer?: "passed" | "withheld";
  /** For a relayed call: how the question that it asked was answered. */
  answer?: "given" | "refused";
}

export type ToolEvent =
  | { type: "endArguments" }
  /** A round of tools takes the call up. */
  | { type: "check"; idempotent: boolean }
  /** Its arguments are valid. `needsPerson` if it lacks an approval or an answer that its tool wants. */
  | { type: "checked"; needsPerson: boolean }
  /** It cannot be started: there is no such tool, its arguments are invalid, or authority is lacking. */
  | { type: "reject" }
  /** The store holds the claim, under the run's revision check. */
  | { type: "claimed" }
  | { type: "resolve" }
  | { type: "throw" }
  /** The user cancelled a failed run, which had left the call for the next. */
  | { type: "withdraw" }
  | CarryOver
  | RunEnded;

export type ToolEffect = { type: "start" | "end" | "ask" | "claim" | "run" | "record" };

const endedAs = (event: ToolEvent, ...endings: RunEnded["ending"][]): event is RunEnded =>
  event.type === "runEnded" && endings.includes(event.ending);

/** One tool call. It runs at most once, after a stored claim, and ends with one result. */
export const toolMachine = setup({
  types: {} as {
    context: ToolContext;
    input: ToolContext;
    events: ToolEvent;
    emitted: ToolEffect;
    /** `outlivesRun`: the next run takes it over. `consented`: a person has agreed to it. */
    tags: "settled" | "outlivesRun" | "checking" | "consented";
  },
  actions: {
    startCall: emit({ type: "start" }),
    endCall: emit({ type: "end" }),
    askPerson: emit({ type: "ask" }),
    storeClaim: emit({ type: "claim" }),
    runTool: emit({ type: "run" }),
    record: emit({ type: "record" }),
  },
  guards: {
    runsOnClient: ({ context }) => context.executor === "client",
    runsInRelay: ({ context }) => context.executor === "relay",
    needsPerson: ({ event }) => event.type === "checked" && event.needsPerson,
    isIdempotent: ({ event }) => event.type === "check" && event.idempotent,
    consentGiven: ({ event }) => event.type === "carryOver" && event.consent === "given",
    consentRefused: ({ event }) => event.type === "carryOver" && event.consent === "refused",
    mayRetry: ({ context, event }) =>
      context.executor === "server" && event.type === "carryOver" && event.consent === "given",
    userMovedOn: ({ event }) =>
      event.type === "carryOver" && !event.isResume && event.consent !== "pending",
    neverAsked: ({ event }) =>
      endedAs(event, "success", "cancelled", "failed", "lost") && event.isOwn,
    runBroke: ({ event }) => endedAs(event, "failed", "lost"),
    runWasLost: ({ event }) => endedAs(event, "lost"),
    runSucceeded: ({ event }) => endedAs(event, "success"),
    runWasCutShort: ({ event }) => endedAs(event, "cancelled", "failed", "lost"),
    isClients: ({ event }) =>
      event.type === "runEnded" &&
      (event.offer === "passed" || (event.offer === "withheld" && event.ending === "success")),
    wasAnswered: ({ event }) => endedAs(event, "success", "interrupt") && event.answer === "given",
    wasDeclined: ({ event }) =>
      endedAs(event, "success", "interrupt") && event.answer === "refused",
  },
}).createMachine({
  id: "tool",
  context: ({ input }) => input,
  initial: "streaming",
  states: {
    streaming: {
      entry: "startCall",
      exit: "endCall",
      on: { endArguments: "ready", runEnded: "denied" },
    },
    ready: {
      always: [
        { guard: "runsOnClient", target: "delegated" },
        { guard: "runsInRelay", target: "relayed" },
      ],
      on: { check: "checking", runEnded: "denied" },
    },
    checking: {
      tags: "checking",
      on: {
        checked: [{ guard: "needsPerson", target: "awaitingApproval" }, { target: "executing" }],
        reject: "rejected",
        runEnded: "denied",
      },
    },
    awaitingApproval: {
      tags: "outlivesRun",
      entry: "askPerson",
      on: {
        carryOver: [
          { guard: "consentGiven", target: "approved" },
          { guard: "consentRefused", target: "denied" },
        ],
        runEnded: { guard: "neverAsked", target: "denied" },
        withdraw: "denied",
      },
    },
    approved: {
      tags: "outlivesRun",
      description: "Outlives a run that broke, so that the same resume can be sent again.",
      on: {
        check: "confirming",
        carryOver: { guard: "consentRefused", target: "denied" },
        runEnded: [{ guard: "runBroke" }, { target: "denied" }],
        withdraw: "denied",
      },
    },
    confirming: {
      tags: ["checking", "consented"],
      on: {
        checked: [{ guard: "needsPerson", target: "denied" }, { target: "executing" }],
        reject: "denied",
        runEnded: [{ guard: "runBroke", target: "approved" }, { target: "denied" }],
      },
    },
    executing: {
      initial: "claiming",
      on: { runEnded: "unknown" },
      states: {
        claiming: {
          entry: "storeClaim",
          on: {
            claimed: "running",
            runEnded: [
              { guard: "runWasLost", target: "#tool.unknown" },
              { target: "#tool.denied" },
            ],
          },
        },
        reclaiming: {
          description: "An earlier attempt may have taken effect, so stopping here proves nothing.",
          entry: "storeClaim",
          on: { claimed: "running" },
        },
        running: { entry: "runTool", on: { resolve: "#tool.done", throw: "#tool.errored" } },
      },
    },
    relayed: {
      tags: "outlivesRun",
      on: {
        resolve: "done",
        carryOver: { guard: "userMovedOn", target: "denied" },
        runEnded: [
          { guard: "isClients", target: "delegated" },
          { guard: "wasAnswered", target: "done" },
          { guard: "wasDeclined", target: "denied" },
          { guard: "runSucceeded", target: "unreported" },
          { guard: "runWasCutShort", target: "unknown" },
        ],
      },
    },
    unreported: {
      tags: "settled",
      description:
        "A relayed agent ended its turn without the result, which a later turn may bring.",
      entry: "record",
      on: { resolve: "done" },
    },
    unknown: {
      tags: "settled",
      entry: "record",
      on: {
        resolve: "done",
        throw: "errored",
        carryOver: { guard: "mayRetry", target: "retrying" },
      },
    },
    retrying: {
      tags: "settled",
      description: "Its approval was sent again. It stays of unknown outcome until it has run.",
      initial: "approved",
      on: { reject: "unknown", runEnded: "unknown" },
      states: {
        approved: {
          on: {
            check: [{ guard: "isIdempotent", target: "confirming" }, { target: "#tool.unknown" }],
          },
        },
        confirming: {
          tags: ["checking", "consented"],
          on: {
            checked: [
              { guard: "needsPerson", target: "#tool.unknown" },
              { target: "#tool.executing.reclaiming" },
            ],
          },
        },
      },
    },
    delegated: { type: "final", tags: "settled", entry: "record" },
    done: { type: "final", tags: "settled", entry: "record" },
    errored: { type: "final", tags: "settled", entry: "record" },
    rejected: { type: "final", tags: "settled", entry: "record" },
    denied: { type: "final", tags: "settled", entry: "record" },
  },
});
