import type { InspectionEvent } from "xstate";
import type { JournalWriter } from "../delivery/journal.js";
import type { Viewing } from "../delivery/viewing.js";
import type { Limits } from "../input/limits.js";
import type { LiveRun } from "../run/live-run.js";
import type { Store } from "../store/store.js";
import type { Settings } from "./settings.js";
import type { Meters } from "./telemetry.js";

/** What the parts of one runtime share. */
export interface Instance {
  /** Names this runtime as the owner of its runs. */
  readonly id: string;
  readonly store: Store;
  readonly journal: JournalWriter;
  readonly viewing: Viewing;
  readonly meters: Meters;
  readonly settings: Settings;
  readonly limits: Readonly<Limits>;
  readonly leaseMs: number;
  readonly inspect: ((event: InspectionEvent) => void) | undefined;
  /** The runs that this runtime owns, by key. */
  readonly live: Map<string, LiveRun>;
  state: "open" | "draining" | "overdue" | "closed";
}
