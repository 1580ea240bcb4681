import { EventType, type AGUIEvent, type JsonPatch } from "@ag-ui/core";
import type { StateStore } from "../agent/agent.js";
import { ActorsError, RunError } from "../errors.js";
import { diff, patchInPlace } from "../protocol/patch.js";
import type { LiveRun } from "./live-run.js";
import { mentionsCall, withoutResults } from "./state-redaction.js";
import type { Extras } from "./text.js";

const SHORT_PATCH_CHARS = 1024;

/** The run's shared state, as its viewers hold it. */
export class SharedState {
  /** This run's own copy, once it is `published`. */
  value: unknown;
  /** Whether viewers have had a snapshot. Before that, only the requester knows the baseline. */
  published = false;
  readonly #run: LiveRun;
  #subscription: { unsubscribe(): void } | undefined;
  /** The agent's own state, while clients are shown another. */
  #unredacted: unknown;
  /** The state when it was last measured, and the patches since, which bound its size now. */
  #measured = { json: "", patches: [] as JsonPatch[], bytes: 0 };

  constructor(run: LiveRun, initial: unknown) {
    this.#run = run;
    this.value = initial;
  }

  share(store: StateStore): void {
    this.release();
    this.#update(store.getSnapshot().context);
    const subscription = store.subscribe(({ context }) => this.#update(context));
    if (typeof subscription?.unsubscribe !== "function") {
      throw new ActorsError("shareState takes an @xstate/store");
    }
    this.#subscription = subscription;
  }

  release(): void {
    this.#subscription?.unsubscribe();
    this.#subscription = undefined;
  }

  /** For a state that an agent emits. */
  replace(state: unknown, extras?: Extras): void {
    this.#adopt(this.#hideResults(state));
    this.#publish({ type: EventType.STATE_SNAPSHOT, snapshot: this.value, ...extras });
  }

  patch(delta: JsonPatch, extras?: Extras): void {
    if (!this.published) this.replace(this.value);
    const deltaJson = JSON.stringify(delta);
    if (this.#unredacted !== undefined || mentionsCall(deltaJson)) {
      // The patch fits the agent's state, not the clients', and may quote a result.
      const own = patchInPlace(structuredClone(this.#unredacted ?? this.value), delta);
      return this.#publishChange(this.#hideResults(own), extras);
    }
    const { json, patches } = this.#measured;
    try {
      this.value = patchInPlace(this.value, delta);
      this.#measured.bytes += Buffer.byteLength(deltaJson);
      // Most patches cannot have taken the state past a limit, and so cost only their own size.
      const { valueBytes, depth } = this.#run.instance.limits;
      const mayExceed =
        this.#measured.bytes > valueBytes ||
        delta.some(
          (op) =>
            "from" in op || nestsPast(depth - op.path.split("/").length, "value" in op && op.value),
        );
      if (mayExceed) this.#adopt(this.value);
      else patches.push(delta);
    } catch (error) {
      this.value = patches.reduce<unknown>(patchInPlace, JSON.parse(json));
      throw error;
    }
    this.#publish({ type: EventType.STATE_DELTA, delta, ...extras });
  }

  #update(context: unknown): void {
    if (!this.#run.root.working) return;
    try {
      this.#publishChange(context);
    } catch (error) {
      this.#run.fail(error);
    }
  }

  #publishChange(next: unknown, extras?: Extras): void {
    const previous = this.value;
    this.#adopt(next);
    const delta = this.published ? diff(previous, this.value) : undefined;
    // Taking an item off the front of a list changes every index after it.
    const longest = Math.max(SHORT_PATCH_CHARS, this.#measured.json.length);
    if (!delta || JSON.stringify(delta).length > longest) {
      this.#publish({ type: EventType.STATE_SNAPSHOT, snapshot: this.value, ...extras });
    } else if (delta.length > 0) this.#publish({ type: EventType.STATE_DELTA, delta, ...extras });
  }

  #hideResults(state: unknown): unknown {
    const shown = withoutResults(this.#run, state);
    this.#unredacted = shown === state ? undefined : JSON.parse(this.#run.measure(state));
    return shown;
  }

  /** Takes a copy. Clients send the state back, so it has to be within the limits on input. */
  #adopt(state: unknown): void {
    const json = this.#run.measure(state);
    const copy: unknown = JSON.parse(json);
    if (nestsPast(this.#run.instance.limits.depth - 1, copy)) throw new RunError("value_too_large");
    this.value = copy;
    this.#measured = { json, patches: [], bytes: Buffer.byteLength(json) };
  }

  #publish(event: AGUIEvent): void {
    this.published = true;
    this.#run.publisher.publish(event);
  }
}

const nestsPast = (levels: number, value: unknown): boolean =>
  typeof value === "object" &&
  value !== null &&
  (levels <= 0 || Object.values(value).some((member) => nestsPast(levels - 1, member)));
