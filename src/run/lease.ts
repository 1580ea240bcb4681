import type { CallRecord, RunRecord, ToolSnapshot } from "../../schema/documents.js";
import type { Change } from "../thread/changes.js";

/** What a run has come to, as the values to store. */
export interface Outcome extends Pick<
  RunRecord,
  "snapshot" | "calls" | "interrupts" | "usedTools" | "outcome"
> {
  change: Change;
}

/**
 * A live run's one writer, and its right to write. A method that rejects means that this process
 * has lost the run, or can store no more of it.
 */
export interface Lease {
  /** Sends an event to viewers and the journal, which keeps `stored` in its place if that is given. */
  append(json: string, stored?: string): void;
  /** Holds back the events that follow until the calls that are being saved are durable. */
  deferUntilCallsSaved(): void;
  /**
   * Counts characters of output, and the bytes of memory that they take. Past a limit the run is
   * failed after this turn of work, and this throws if the run does not wait for that.
   */
  hold(chars: number, bytes: number): void;
  /**
   * Stores which calls are unsettled, once the results saved so far are durable. It fails its
   * revision check if the run has been lost, and no tool starts before it resolves.
   */
  claim(unsettled: () => ToolSnapshot[]): Promise<void>;
  saveCall(call: CallRecord): Promise<void>;
  /** Resolves once no call is on its way to the store. */
  callsSaved(): Promise<void>;
  /** Stores the outcome after everything that it refers to. */
  end(outcome: Outcome): Promise<RunRecord>;
  /** Gives the run up. From then on only what a tool did is stored. */
  release(): void;

  findCalls(toolCallIds: string[]): Promise<CallRecord[]>;
  isInterruptIdTaken(interruptId: string): Promise<boolean>;
}
