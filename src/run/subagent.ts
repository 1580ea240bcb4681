import { EventType, type SubagentStartedEvent } from "@ag-ui/core";
import type { FailureCode } from "../../schema/errors.js";
import { failureMessage } from "../delivery/lifecycle-events.js";
import { Lane } from "./lane.js";
import type { Extras } from "./text.js";

/** A child of a run or of another subagent, announced when it starts and when it ends. */
export class Subagent {
  readonly lane: Lane;
  /** Resolves when it has ended: with the code of its failure, if it did not finish. */
  readonly ended: Promise<FailureCode | undefined>;
  /** What a relayed agent's own ending adds to ours. */
  extras: (Extras & { result?: unknown; outcome?: object }) | undefined;

  constructor(parent: Lane, started: Omit<SubagentStartedEvent, "type">, relayed: boolean) {
    const { subagentRunId, name } = started;
    let resolve: (code: FailureCode | undefined) => void;
    this.ended = new Promise((settle) => (resolve = settle));
    const host = {
      // Its outcome is stored with its run's, in the journal.
      store: () => this.lane.send({ type: "stored" }),
      announce: () => resolve(this.#announce(subagentRunId)),
      release: () => resolve("run_cancelled"),
    };
    this.lane = new Lane(parent.run, host, { parent, subagentRunId, name, relayed });
    const parentSubagentRunId = parent.parentage?.subagentRunId;
    this.lane.publish({ type: EventType.SUBAGENT_STARTED, ...started, parentSubagentRunId });
  }

  #announce(subagentRunId: string): FailureCode | undefined {
    const ending = this.lane.ending!;
    if (ending.type === "success" || ending.type === "interrupt") {
      const outcome = { type: ending.type === "success" ? "success" : "suspended" } as const;
      const finished = { type: EventType.SUBAGENT_FINISHED, subagentRunId, outcome } as const;
      this.lane.publish(Object.assign(finished, this.extras));
      return undefined;
    }
    const code = ending.type === "failed" ? (ending.code as FailureCode) : "run_cancelled";
    const message = failureMessage(code);
    this.lane.publish({ type: EventType.SUBAGENT_ERROR, subagentRunId, message, code });
    return code;
  }
}
