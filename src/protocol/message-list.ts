import type { Message } from "@ag-ui/core";
import { callsOf } from "./messages.js";

/** A message's place in a list. Assigning to `message` replaces it there. */
export interface Slot {
  message: Message;
  /** The slot's own run of messages: one that leads, then the results and activities after it. */
  readonly group: Slot[];
}

/**
 * Messages in the order that the stock client keeps them, with each result after its call. Adding
 * or finding one takes the same time however long the list is.
 */
export class MessageList {
  readonly #groups: Slot[][] = [];
  readonly #byId = new Map<string, Slot>();
  readonly #byCallId = new Map<string, Slot>();
  readonly #results = new Map<string, Slot>();

  constructor(messages: readonly Message[] = []) {
    for (const message of messages) this.append(message);
  }

  get messages(): Message[] {
    const messages: Message[] = [];
    for (const group of this.#groups) for (const { message } of group) messages.push(message);
    return messages;
  }

  find(id: string): Slot | undefined {
    return this.#byId.get(id);
  }

  /** The message that holds a call. */
  callerOf(toolCallId: string): Slot | undefined {
    return this.#byCallId.get(toolCallId);
  }

  resultOf(toolCallId: string): Slot | undefined {
    return this.#results.get(toolCallId);
  }

  /** Adds a result after its call, and any other message at the end. */
  add(message: Message): Slot {
    const caller = message.role === "tool" ? this.callerOf(message.toolCallId) : undefined;
    return caller ? this.#addTo(caller.group, message) : this.append(message);
  }

  append(message: Message): Slot {
    const trails = message.role === "tool" || message.role === "activity";
    if (!trails || this.#groups.length === 0) this.#groups.push([]);
    return this.#addTo(this.#groups.at(-1)!, message);
  }

  /** Lets a slot be found by a call that was added to its message. */
  noteCall(slot: Slot, toolCallId: string): void {
    this.#byCallId.set(toolCallId, slot);
  }

  replace(slot: Slot, message: Message): void {
    this.#forget(slot);
    slot.message = message;
    this.#index(slot);
  }

  /** Drops what follows a message. A call keeps its results. */
  cutAfter(last: Slot): void {
    const { group } = last;
    while (this.#groups.at(-1) !== group)
      for (const slot of this.#groups.pop()!) this.#forget(slot);
    for (const slot of group.splice(group.lastIndexOf(last) + 1)) {
      if (slot.message.role === "tool") group.push(slot);
      else this.#forget(slot);
    }
  }

  #addTo(group: Slot[], message: Message): Slot {
    const slot = { message, group };
    group.push(slot);
    this.#index(slot);
    return slot;
  }

  #index(slot: Slot): void {
    const { message } = slot;
    if (!this.#byId.has(message.id)) this.#byId.set(message.id, slot);
    if (message.role === "tool") this.#results.set(message.toolCallId, slot);
    for (const { id } of callsOf(message)) this.noteCall(slot, id);
  }

  #forget(slot: Slot): void {
    const { message } = slot;
    if (this.find(message.id) === slot) this.#byId.delete(message.id);
    if (message.role === "tool") this.#results.delete(message.toolCallId);
    for (const { id } of callsOf(message)) this.#byCallId.delete(id);
  }
}
