import type { AGUIEvent } from "@ag-ui/core";
import type { AnyActorRef } from "xstate";
import type { AgentTrace } from "../runtime/telemetry.js";

/** The run or subagent that a text, step or call belongs to. */
export interface Speaker {
  readonly actor: AnyActorRef;
  readonly trace: AgentTrace;
  /** The names of the steps that clients have seen start, and not end. */
  readonly openSteps: Set<string>;
  /** Publishes an event under this speaker's name. */
  publish(event: AGUIEvent): void;
}
