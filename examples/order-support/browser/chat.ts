import type { Interrupt, Message, ResumeEntry, RunStartedEvent } from "@ag-ui/core";
import type { AgentSubscriber } from "@ag-ui/client";
import { createStore } from "@xstate/store";
import { DurableAgent, RefusedError, type ConnectionState } from "ag-ui-actors/client";

export type Transport = "sse" | "websocket";

export interface ChatState {
  messages: readonly Message[];
  /** Approvals that wait for this reader. */
  interrupts: Interrupt[];
  /** Answers that wait for the rest, since a resume has to carry them all. */
  answers: ResumeEntry[];
  busy: boolean;
  connection: ConnectionState["status"];
  transport: Transport;
  runId?: string;
  stopped?: boolean;
  problem?: string;
}

function explain(error: unknown): string {
  if (!(error instanceof RefusedError)) return "The server cannot be reached.";
  return typeof error.payload === "string" ? error.message : error.payload.message;
}

/** One thread's conversation. All of it is on the server, so a reload has nothing to lose. */
export function createChat(threadId: string, transport: Transport) {
  const initial: ChatState = {
    messages: [],
    interrupts: [],
    answers: [],
    busy: false,
    connection: "idle",
    transport,
  };
  const store = createStore({
    context: initial,
    on: { changed: (state, { to }: { to: Partial<ChatState> }) => ({ ...state, ...to }) },
  });
  const state = () => store.getSnapshot().context;
  const set = (to: Partial<ChatState>) => store.trigger.changed({ to });

  let agent: DurableAgent;
  let lastStarted: RunStartedEvent | undefined;
  const subscriber: AgentSubscriber = {
    onMessagesChanged: ({ messages }) => set({ messages: [...messages] }),
    onRunStartedEvent({ event }) {
      lastStarted = event;
      // A thread's history comes first, as a run of its own with no input.
      if (event.input) set({ runId: event.runId });
    },
    onRunFinishedEvent: ({ event }) => set({ stopped: event.outcome?.type === "cancelled" }),
    onRunErrorEvent: ({ event }) => set({ problem: event.message }),
  };

  /** Runs or reconnects, on the transport that is chosen now. */
  async function perform(
    messages: readonly Message[],
    work: () => Promise<unknown>,
  ): Promise<void> {
    const { transport, interrupts } = state();
    agent = new DurableAgent({
      url: "/agent",
      threadId,
      transport,
      initialMessages: [...messages],
    });
    agent.pendingInterrupts = interrupts;
    agent.subscribe(subscriber);
    agent.connection.subscribe(({ context }) => set({ connection: context.status }));
    set({ busy: true, interrupts: [], answers: [], stopped: false, problem: undefined });
    await work().catch((error: unknown) => set({ problem: explain(error) }));
    set({ busy: false, interrupts: agent.pendingInterrupts, runId: lastStarted?.runId });
  }

  return {
    store,
    connect: () => perform([], () => agent.connectAgent()),

    async send(content: string): Promise<void> {
      if (state().busy) return;
      // Writing something else instead of answering withdraws the request.
      const resume = state().interrupts.map(({ id }) => ({
        interruptId: id,
        status: "cancelled" as const,
      }));
      set({ messages: [...state().messages, { id: crypto.randomUUID(), role: "user", content }] });
      await perform(state().messages, () => agent.runAgent({ resume }));
    },

    async decide(interruptId: string, approved: boolean): Promise<void> {
      if (state().busy) return;
      const others = state().answers.filter((answer) => answer.interruptId !== interruptId);
      const resume = [
        ...others,
        { interruptId, status: "resolved" as const, payload: { approved } },
      ];
      if (resume.length < state().interrupts.length) set({ answers: resume });
      else await perform(state().messages, () => agent.runAgent({ resume }));
    },

    stop: () => agent.abortRun(),
    drop: () => agent.dropConnection(),
    /** Takes effect with the next request. */
    use: (transport: Transport) => set({ transport }),
  };
}

export type Chat = ReturnType<typeof createChat>;
