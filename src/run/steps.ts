import { EventType } from "@ag-ui/core";
import type { StepEffect, StepEvent, stepMachine } from "../../machines/step.js";
import { Running } from "./chart.js";
import { charts } from "./charts.js";
import type { Speaker } from "./speaker.js";
import type { Extras } from "./text.js";

/** A speaker's numbered steps, or one step that a relayed agent named. */
export class Steps {
  readonly #machine: Running<typeof stepMachine>;
  readonly #speaker: Speaker;
  readonly #name: string | undefined;
  #extras: Extras | undefined;
  #shown = false;
  #endSpan: (() => void) | undefined;

  constructor(speaker: Speaker, name?: string) {
    this.#speaker = speaker;
    this.#name = name;
    this.#machine = new Running(charts.step, {
      input: { name },
      inspection: speaker.inspectionOf(name ? `step ${name}` : "step"),
      perform: (effect) => (effect.type === "start" ? this.#start(effect) : this.#end(effect)),
    });
  }

  send(type: StepEvent["type"], extras?: Extras): void {
    this.#extras = extras;
    this.#machine.send({ type });
  }

  #start({ stepName }: StepEffect): void {
    const { openSteps, trace } = this.#speaker;
    // An agent that emits steps of its own may have taken the name.
    this.#shown = !openSteps.has(stepName);
    if (!this.#shown) return;
    openSteps.add(stepName);
    const isCompletion = this.#machine.state.matches({ open: "completion" });
    const kind = this.#name === undefined ? "completion" : { relayed: this.#name };
    this.#endSpan = isCompletion ? trace.step(kind) : undefined;
    this.#speaker.publish({ type: EventType.STEP_STARTED, stepName, ...this.#extras });
  }

  #end({ stepName }: StepEffect): void {
    if (!this.#shown) return;
    this.#speaker.openSteps.delete(stepName);
    this.#endSpan?.();
    this.#speaker.publish({ type: EventType.STEP_FINISHED, stepName, ...this.#extras });
  }
}
