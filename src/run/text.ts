import { EventType, type AGUIEvent } from "@ag-ui/core";
import { MachineActor } from "../../machines/actor.js";
import { textMachine, type TextContext, type TextEffect } from "../../machines/text.js";
import type { Extras, Owner } from "./owner.js";

/** A text or reasoning message, as its machine's events. Reasoning gets a span of the same id. */
export class Text {
  readonly id: string;
  readonly kind: TextContext["kind"];
  readonly #owner: Owner;
  readonly #actor: MachineActor<typeof textMachine>;
  #extras: Extras | undefined;

  constructor(owner: Owner, input: TextContext, extras?: Extras) {
    this.id = input.messageId;
    this.kind = input.kind;
    this.#owner = owner;
    this.#extras = extras;
    this.#actor = new MachineActor(
      textMachine,
      { input },
      { id: `text ${this.id}`, parent: owner.actor },
    );
  }

  get isOpen(): boolean {
    return this.#actor.snapshot.hasTag("takesDeltas");
  }

  open(): void {
    this.#actor.start((effect) => this.#perform(effect)).send({ type: "open" });
  }

  write(delta: string, extras?: Extras): void {
    if (!this.isOpen || (delta === "" && !extras?.metadata)) return;
    const type =
      this.kind === "text" ? EventType.TEXT_MESSAGE_CONTENT : EventType.REASONING_MESSAGE_CONTENT;
    const event = { type, messageId: this.id, delta } as AGUIEvent;
    this.#owner.publish(extras ? Object.assign(event, extras) : event);
  }

  close(extras?: Extras): void {
    this.#extras = extras;
    this.#actor.send({ type: "close" });
  }

  #perform({ type }: TextEffect): void {
    const owner = this.#owner;
    const messageId = this.id;
    const extras = this.#extras;
    if (this.kind === "text") {
      owner.publish(
        type === "start"
          ? { type: EventType.TEXT_MESSAGE_START, messageId, role: "assistant", ...extras }
          : { type: EventType.TEXT_MESSAGE_END, messageId, ...extras },
      );
    } else if (type === "start") {
      owner.publish({ type: EventType.REASONING_START, messageId });
      owner.publish({
        type: EventType.REASONING_MESSAGE_START,
        messageId,
        ...extras,
        role: "reasoning",
      });
    } else {
      owner.publish({ type: EventType.REASONING_MESSAGE_END, messageId, ...extras });
      owner.publish({ type: EventType.REASONING_END, messageId });
    }
  }
}
