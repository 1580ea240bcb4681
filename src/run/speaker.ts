import type { AGUIEvent } from "@ag-ui/core";
import type { AnyActorRef } from "xstate";

/** The run or subagent that a text, step or call belongs to. */
export interface Speaker {
  readonly actor: AnyActorRef;
  /** Publishes an event under this speaker's name. */
  publish(event: AGUIEvent): void;
}
