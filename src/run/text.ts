import { EventType, type AGUIEvent, type TextMessageStartEvent } from "@ag-ui/core";
import type { TextContext, TextEffect, textMachine } from "../../machines/text.js";
import { Running } from "./chart.js";
import { charts } from "./charts.js";
import type { Speaker } from "./speaker.js";

/** The optional members of a relayed event, which pass through. */
export type Extras = Partial<
  Pick<TextMessageStartEvent, "metadata" | "timestamp" | "rawEvent" | "name" | "role">
>;

/** A text or reasoning message, as its machine's events. Reasoning gets a span of the same id. */
export class Text {
  readonly id: string;
  readonly #speaker: Speaker;
  readonly #machine: Running<typeof textMachine>;
  readonly #isReasoning: boolean;
  /** Mirrors the machine, so that a delta in `open` costs no transition. */
  #open = false;
  #extras: Extras | undefined;

  constructor(speaker: Speaker, input: TextContext) {
    this.id = input.messageId;
    this.#speaker = speaker;
    this.#isReasoning = input.kind === "reasoning";
    this.#machine = new Running(charts.text, {
      input,
      inspection: speaker.inspectionOf(`text ${this.id}`),
      perform: (effect) => this.#perform(effect),
    });
  }

  open(extras?: Extras): void {
    this.#extras = extras;
    this.#machine.send({ type: "open" });
  }

  write(delta: string, extras?: Extras): void {
    if (!this.#open) this.#machine.send({ type: "delta", empty: delta === "" });
    if (!this.#open || (delta === "" && !extras?.metadata)) return;
    const type = this.#isReasoning
      ? EventType.REASONING_MESSAGE_CONTENT
      : EventType.TEXT_MESSAGE_CONTENT;
    const event = { type, messageId: this.id, delta } as AGUIEvent;
    this.#speaker.publish(extras ? Object.assign(event, extras) : event);
  }

  close(extras?: Extras): void {
    this.#extras = extras;
    this.#machine.send({ type: "close" });
  }

  #perform(effect: TextEffect): void {
    const speaker = this.#speaker;
    const messageId = this.id;
    const extras = this.#extras;
    this.#open = effect.type === "start";
    if (!this.#isReasoning) {
      speaker.publish(
        this.#open
          ? { type: EventType.TEXT_MESSAGE_START, messageId, role: "assistant", ...extras }
          : { type: EventType.TEXT_MESSAGE_END, messageId, ...extras },
      );
    } else if (this.#open) {
      speaker.publish({ type: EventType.REASONING_START, messageId });
      const type = EventType.REASONING_MESSAGE_START;
      speaker.publish({ type, messageId, ...extras, role: "reasoning" });
    } else {
      speaker.publish({ type: EventType.REASONING_MESSAGE_END, messageId, ...extras });
      speaker.publish({ type: EventType.REASONING_END, messageId });
    }
  }
}
