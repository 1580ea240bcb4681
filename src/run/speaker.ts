import type { AGUIEvent } from "@ag-ui/core";
import type { AgentTrace } from "../runtime/telemetry.js";
import type { Inspection } from "./chart.js";

/** The run or subagent that a text, step or call belongs to. */
export interface Speaker {
  /** Where an inspector, if there is one, is shown a child of this speaker. */
  inspectionOf(id: string): Inspection | undefined;
  readonly trace: AgentTrace;
  /** The names of the steps that clients have seen start, and not end. */
  readonly openSteps: Set<string>;
  /** Publishes an event under this speaker's name. */
  publish(event: AGUIEvent): void;
}
