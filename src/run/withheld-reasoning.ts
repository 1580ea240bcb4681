import { EventType, type AGUIEvent, type Message } from "@ag-ui/core";
import { callsOf } from "../protocol/messages.js";
import { Transcript } from "../protocol/transcript.js";

/** By an assistant message's id: the reasoning that led up to it, and the signatures on it. */
export type Reasons = Record<
  string,
  { before?: Message[]; signature?: string; callSignatures?: Record<string, string> }
>;

/**
 * Keeps the reasoning and signatures that an agent emits and the host does not publish. Providers
 * want them back with the messages that they belong to.
 */
export class WithheldReasoning {
  readonly #reasons: Map<string, Reasons[string]>;
  /** The reasoning since the last assistant message. */
  #pending: Transcript | undefined;
  /** Reasoning that a message has followed, which may still grow or be signed. */
  readonly #placed = new Map<string, Transcript>();
  readonly #transcriptOf = new Map<string, Transcript>();

  constructor(stored: Reasons = {}) {
    this.#reasons = new Map(Object.entries(stored));
  }

  /** Takes a reasoning event. False if it signs something other than reasoning. */
  take(event: AGUIEvent): boolean {
    if (event.type === EventType.REASONING_MESSAGE_START)
      this.#transcriptOf.set(event.messageId, (this.#pending ??= new Transcript()));
    const id =
      "entityId" in event ? event.entityId : "messageId" in event ? event.messageId : undefined;
    const transcript = this.#transcriptOf.get(id ?? "");
    transcript?.apply(event);
    return transcript !== undefined;
  }

  /** An assistant message has started. */
  precedes(messageId: string): void {
    if (!this.#pending || this.#placed.has(messageId)) return;
    this.#placed.set(messageId, this.#pending);
    this.#pending = undefined;
  }

  sign(messageId: string, signature: string): void {
    this.#reasons.set(messageId, { ...this.#reasons.get(messageId), signature });
  }

  /** A snapshot's messages without their reasoning and signatures, which are kept here. */
  strip(messages: Message[]): Message[] {
    let before: Message[] = [];
    return messages.flatMap((given): Message | [] => {
      if (given.role === "reasoning") {
        before.push(given);
        return [];
      }
      const { encryptedValue: signature, ...message } = given as Message & {
        encryptedValue?: string;
      };
      const signed = callsOf(given).flatMap(({ id, encryptedValue }) =>
        encryptedValue ? [[id, encryptedValue] as const] : [],
      );
      const reasons = {
        ...(before.length > 0 && { before }),
        ...(signature && { signature }),
        ...(signed.length > 0 && { callSignatures: Object.fromEntries(signed) }),
      };
      if (before.length > 0) this.#placed.delete(given.id);
      if (Object.keys(reasons).length > 0)
        this.#reasons.set(given.id, { ...this.#reasons.get(given.id), ...reasons });
      before = [];
      if (signed.length === 0) return message as Message;
      return {
        ...message,
        toolCalls: callsOf(given).map((call) => ({ ...call, encryptedValue: undefined })),
      } as Message;
    });
  }

  restore(messages: Message[]): Message[] {
    if (this.#reasons.size === 0) return messages;
    return messages.flatMap((message) => {
      const { before = [], signature, callSignatures } = this.#reasons.get(message.id) ?? {};
      const toolCalls =
        callSignatures &&
        callsOf(message).map((call) => ({
          ...call,
          encryptedValue: call.encryptedValue ?? callSignatures[call.id],
        }));
      return [
        ...before,
        {
          ...message,
          ...(signature && { encryptedValue: signature }),
          ...(toolCalls && { toolCalls }),
        } as Message,
      ];
    });
  }

  /** What belongs to the messages that the thread still has. */
  toStore(isInThread: (messageId: string) => boolean): Reasons {
    for (const [id, { messages }] of this.#placed)
      this.#reasons.set(id, { ...this.#reasons.get(id), before: messages });
    return Object.fromEntries([...this.#reasons].filter(([id]) => isInThread(id)));
  }
}
