import { EventType, type JsonPatch } from "@ag-ui/core";
import jsonPatch from "fast-json-patch";
import type { StateStore } from "../agent/agent.js";
import { patched } from "../history/transcript.js";
import type { LiveRun } from "./live-run.js";
import type { Extras } from "./text.js";

/** The client's patch library refuses these paths. */
const UNPATCHABLE = /\/(__proto__|constructor\/prototype)(\/|$)/;

/** The run's shared state, as its viewers hold it. */
export class SharedState {
  value: unknown;
  /** Whether viewers have had a snapshot. Before that, only the requester knows the baseline. */
  published = false;
  readonly #run: LiveRun;
  #subscription: { unsubscribe(): void } | undefined;

  constructor(run: LiveRun, initial: unknown) {
    this.#run = run;
    this.value = initial;
  }

  share(store: StateStore): void {
    this.release();
    this.#update(store.getSnapshot().context);
    this.#subscription = store.subscribe(({ context }) => this.#update(context));
  }

  release(): void {
    this.#subscription?.unsubscribe();
  }

  replace(state: unknown, extras?: Extras): void {
    this.#publishSnapshot(JSON.parse(this.#run.measure(state)), extras);
  }

  patch(delta: JsonPatch, extras?: Extras): void {
    const next = patched(this.value, delta);
    this.#run.measure(next);
    if (!this.published) this.#publishSnapshot(this.value);
    this.#publishDelta(next, delta, extras);
  }

  #update(context: unknown): void {
    if (!this.#run.root.working) return;
    try {
      const json = this.#run.measure(context);
      const next: unknown = JSON.parse(json);
      const delta = this.published ? diff(this.value, next) : undefined;
      if (!delta) this.#publishSnapshot(next);
      else if (delta.length > 0) this.#publishDelta(next, delta);
    } catch (error) {
      this.#run.fail(error);
    }
  }

  #publishSnapshot(snapshot: unknown, extras?: Extras): void {
    this.value = snapshot;
    this.published = true;
    this.#run.publisher.publish({ type: EventType.STATE_SNAPSHOT, snapshot, ...extras });
  }

  #publishDelta(next: unknown, delta: JsonPatch, extras?: Extras): void {
    this.value = next;
    this.#run.publisher.publish({ type: EventType.STATE_DELTA, delta, ...extras });
  }
}

const isRecord = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** The patch from one state to the next, if a client can apply one. */
function diff(from: unknown, to: unknown): JsonPatch | undefined {
  if (!isRecord(from) || !isRecord(to)) return undefined;
  const delta = jsonPatch.compare(from, to);
  return delta.some(({ path }) => UNPATCHABLE.test(path)) ? undefined : (delta as JsonPatch);
}
