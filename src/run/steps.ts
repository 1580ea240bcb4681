import { EventType } from "@ag-ui/core";
import type { Actor } from "xstate";
import { stepMachine, type StepEvent } from "../../machines/step.js";
import { actorOf } from "./actors.js";
import type { Speaker } from "./speaker.js";
import type { Extras } from "./text.js";

/** A speaker's numbered steps, or one step that a relayed agent named. */
export class Steps {
  readonly #actor: Actor<typeof stepMachine>;
  #extras: Extras | undefined;

  constructor(speaker: Speaker, name?: string) {
    const options = { input: { name }, parent: speaker.actor, id: name ? `step ${name}` : "step" };
    let shown = false;
    let endSpan: (() => void) | undefined;
    this.#actor = actorOf(stepMachine, options, ({ type, stepName }) => {
      // An agent that emits steps of its own may have taken the name.
      if (type === "start") shown = !speaker.openSteps.has(stepName);
      if (!shown) return;
      if (type === "end") {
        speaker.openSteps.delete(stepName);
        endSpan?.();
        return speaker.publish({ type: EventType.STEP_FINISHED, stepName, ...this.#extras });
      }
      speaker.openSteps.add(stepName);
      const isCompletion = this.#actor.getSnapshot().matches({ open: "completion" });
      const kind = name === undefined ? "completion" : { relayed: name };
      endSpan = isCompletion ? speaker.trace.step(kind) : undefined;
      speaker.publish({ type: EventType.STEP_STARTED, stepName, ...this.#extras });
    }).start();
  }

  send(type: StepEvent["type"], extras?: Extras): void {
    this.#extras = extras;
    this.#actor.send({ type });
  }
}
