import type {
  LanguageModelV4ReasoningPart as ReasoningPart,
  SharedV4ProviderMetadata as Metadata,
} from "@ai-sdk/provider";
import { isObject } from "../input/member.js";
import type { ChatModel } from "./config.js";

/** Where a stretch of the message's text stood. The text itself is the history's to keep. */
export interface TextMark {
  type: "text";
  length: number;
  providerOptions?: Metadata;
}

/** What is stored with a call, so that its response can be sent back as the provider gave it. */
export interface Memo {
  model: string;
  /** The provider's id for the call, if the thread had to give it another. */
  id?: string;
  /** The provider's metadata for the call, such as a thought signature. */
  providerOptions?: Metadata;
  /** What came between the previous call, if any, and this one. */
  before: (ReasoningPart | TextMark)[];
  /** Whether the response ended in text, which clients hold as a message of its own. */
  endsInText?: boolean;
}

export const modelKey = (model: ChatModel) => `${model.provider}/${model.modelId}`;

/** Signatures and item ids mean nothing to another model, which may refuse them. */
export const memoFor = (model: ChatModel, recalled: unknown) =>
  isObject(recalled) && recalled.model === modelKey(model)
    ? (recalled as unknown as Memo)
    : undefined;

export const isWorthKeeping = ({ id, providerOptions, before, endsInText }: Memo) =>
  Boolean(id ?? providerOptions ?? endsInText) ||
  before.some((part) => part.type === "reasoning" || part.providerOptions);

/** A block's metadata can come in pieces, as a signature does after the thinking. */
export function mergeMetadata(known: Metadata | undefined, added: Metadata): Metadata {
  const merged = { ...known };
  for (const [provider, values] of Object.entries(added)) {
    merged[provider] = { ...merged[provider], ...values };
  }
  return merged;
}

const OPAQUE_VALUES = [
  "signature",
  "redactedData",
  "reasoningEncryptedContent",
  "thoughtSignature",
];

export const opaqueValueOf = (metadata: Metadata = {}) =>
  Object.values(metadata)
    .flatMap((values) => OPAQUE_VALUES.map((name) => values[name]))
    .find((value) => typeof value === "string");
