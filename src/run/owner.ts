import type { AGUIEvent, TextMessageStartEvent } from "@ag-ui/core";
import type { AnyActor } from "xstate";

/** The optional members of an emitted event, which pass through. */
export type Extras = Partial<
  Pick<TextMessageStartEvent, "metadata" | "timestamp" | "rawEvent" | "name" | "role">
>;

/** The run or subagent that a text, step or call belongs to. */
export interface Owner {
  /** The parent of the item's own actor. */
  readonly actor: { readonly ref: AnyActor };
  /** Publishes an event under the owner's name. */
  publish(event: AGUIEvent, runsElsewhere?: boolean): void;
}
