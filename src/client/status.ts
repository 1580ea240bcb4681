import { createStore } from "@xstate/store";

export interface ConnectionState {
  status: "idle" | "connecting" | "streaming" | "following" | "reconnecting" | "failed";
  /** How many attempts in a row have failed. */
  retries: number;
  /** Why the agent is reconnecting, or has failed. */
  error?: unknown;
}

export type OpenStatus = "streaming" | "following";

const settled = (status: ConnectionState["status"]): ConnectionState => ({ status, retries: 0 });

export const createConnectionStore = () =>
  createStore({
    context: settled("idle"),
    on: {
      started: () => settled("connecting"),
      opened: (_, { status }: { status: OpenStatus }) => settled(status),
      lost: (_, { retries, error }: { retries: number; error: unknown }): ConnectionState => ({
        status: "reconnecting",
        retries,
        error,
      }),
      failed: ({ retries }, { error }: { error: unknown }): ConnectionState => ({
        status: "failed",
        retries,
        error,
      }),
      ended: () => settled("idle"),
    },
  });

export type ConnectionStore = ReturnType<typeof createConnectionStore>;
