import type { LanguageModelV4Prompt as Prompt } from "@ai-sdk/provider";
import { scriptedModel, type ScriptedResponse } from "ag-ui-actors/testing";
import type { Order } from "./orders.js";

const INTRODUCTION =
  "I am a scripted model, so I know only a few lines. Ask me where order A-1001 is, " +
  "to refund order A-1002, or for the returns policy.";

const POLICY =
  "This scripted answer is long on purpose: reload the page, drop the connection or press Stop " +
  "while it arrives.\n\nYou can return anything within thirty days of delivery, for any reason. " +
  "Pack the item in whatever box you have, print the label from your order page, and leave the " +
  "parcel at any post office. We pay the postage.\n\nOnce the parcel is scanned we refund the " +
  "card that you paid with, which takes three to five working days. If something arrived broken, " +
  "keep it: a photograph is enough, and we send a new one the same day.\n\nGift cards and " +
  "engraved items are the only things that we cannot take back. That is the whole policy.";

const words = (text: string) => text.split(/(?<=\s)/);

function answerUser(text: string): ScriptedResponse {
  const orderId = /\b[A-Z]-\d+\b/.exec(text.toUpperCase())?.[0];
  if (!orderId) return words(/policy|return/i.test(text) ? POLICY : INTRODUCTION);
  const [opening, tool] = /refund/i.test(text)
    ? ["I can refund that, once you approve it.", "refund"]
    : ["My script says to look that up.", "lookup_order"];
  return [...words(opening), { tool, args: { orderId } }];
}

function describeResult(result: string): string {
  if (!result.startsWith("{")) return `${result} Is there anything else?`;
  const found = JSON.parse(result) as Order | { orderId: string; refunded: string };
  return "refunded" in found
    ? `Done: ${found.refunded} for order ${found.orderId} is on its way back to your card.`
    : `Order ${found.orderId} (${found.item}, ${found.total}) has been ${found.status}.`;
}

function respond(prompt: Prompt): ScriptedResponse {
  const content = prompt.at(-1)?.content;
  const part = typeof content === "string" ? undefined : content?.at(-1);
  if (part?.type !== "tool-result") return answerUser(part?.type === "text" ? part.text : "");
  const value = "value" in part.output ? part.output.value : "The call was not run.";
  return words(describeResult(typeof value === "string" ? value : JSON.stringify(value)));
}

/** Plays the model's part, so that the example needs no API key. */
export const scriptedSupport = () =>
  scriptedModel(({ prompt }) => respond(prompt), { delayMs: 55, record: false });
