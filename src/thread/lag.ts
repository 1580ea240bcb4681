import type { Message } from "@ag-ui/core";
import { isInstruction, leading } from "../protocol/messages.js";
import {
  exchangesOf,
  hasSameCalls,
  hasSameText,
  saysTheSame,
  type Exchange,
  type Pairing,
} from "./alignment.js";
import type { Placement } from "./placement.js";
import { stateDigest } from "./changes.js";
import { isNoState, type Thread } from "./thread.js";

/**
 * Compares a client's copy with the thread that its input has been placed in. If the client lacks
 * something, this gives how many messages it can keep where they are. A client that sends the
 * last few exchanges, as they are stored, lacks nothing.
 */
export function keptByCopy(placement: Placement, checksIds: boolean): number | undefined {
  const { messages, pairings, storedAs } = placement;
  const exchanges = exchangesOf(messages);
  const byPrompt = new Map(exchanges.map((exchange) => [exchange.prompt?.id, exchange]));
  const opening = leading(messages, isInstruction);
  const copies = pairings
    .map(({ sent, stored }) => {
      const added = sent.prompt && storedAs.get(sent.prompt);
      const placed =
        added || stored || !sent.prompt ? byPrompt.get((added ?? stored?.prompt)?.id) : undefined;
      return { sent, placed, isNew: added !== undefined };
    })
    .filter(({ placed }) => !placed || placed.end > opening);
  const isExact = ({ sent, placed }: (typeof copies)[number]) =>
    placed !== undefined && isCopyOf(sent, placed, checksIds);

  const known = copies.filter(({ placed, isNew }) => placed && !isNew);
  let end =
    known[0]?.placed!.start ??
    exchanges.find((exchange) => exchange.end > opening)?.start ??
    opening;
  const isCurrent = copies.every((copy) => {
    const follows = copy.placed?.start === end;
    end = copy.placed?.end ?? end;
    return follows && isExact(copy);
  });
  if (isCurrent && end === messages.length) return undefined;
  // It may hold more than it sent, as a page with a message filter does.
  if (known.length === 0)
    return [...storedAs].every(([sent, stored]) => sent === stored) ? beforeAdded(placement) : 0;

  let keeps = Math.min(opening, known[0]!.placed!.start);
  for (const [index, { sent, placed }] of known.entries()) {
    if (placed!.start !== keeps || sent.prompt?.id !== placed!.prompt?.id) break;
    if (index < known.length - 1 && !hasSameIds(sent.answer, placed!.answer)) return keeps + 1;
    keeps = placed!.end;
  }
  return keeps;
}

const hasSameIds = (sent: Message[], placed: Message[]) =>
  placed.filter(({ role }) => role !== "activity").every(({ id }, index) => sent[index]?.id === id);

/** The length of the thread without the messages that the input put at its end. */
export function beforeAdded({ messages, added }: Placement): number {
  const ids = new Set(added.map(({ id }) => id));
  return messages.findLastIndex(({ id, role }) => role === "tool" || !ids.has(id)) + 1;
}

function isCopyOf(sent: Exchange, placed: Exchange, checksIds: boolean): boolean {
  const { prompt } = sent;
  if (
    prompt &&
    (!saysTheSame(prompt, placed.prompt) || (checksIds && prompt.id !== placed.prompt?.id))
  )
    return false;
  // A copy may begin in the middle of an answer. Clients never send activities.
  const answer = prompt
    ? placed.answer
    : placed.answer.filter(({ role }) => role !== "activity").slice(-sent.answer.length);
  return hasSameText(sent.answer, answer) && hasSameCalls(sent.answer, answer);
}

/** How many messages a client can keep that held the thread as it was, if the rest are not just added. */
export function keptByFollower(
  before: readonly Message[],
  after: readonly Message[],
): number | undefined {
  if (before.every((message, position) => after[position] === message)) return undefined;
  return leading(before, ({ id }, position) => after[position]?.id === id);
}

/** Whether a client's history shows that its state is no older than the thread's. */
export function mayReplaceState(thread: Thread, sent: unknown, pairings: Pairing[]): boolean {
  if (!thread.version?.state && isNoState(thread.state)) return true;
  const {
    messages = thread.messages.length,
    supersedes,
    byAgent = true,
  } = thread.version?.state ?? {};
  const last = pairings.findLast(
    ({ sent, stored }) =>
      stored && !(sent.prompt && isInstruction(sent.prompt) && sent.answer.length === 0),
  );
  if ((last ? seenUpTo(last.sent, last.stored!) : 0) >= messages) {
    return supersedes === undefined || supersedes !== stateDigest(sent);
  }
  // With no history to go by, a state that only clients write belongs to the last that did.
  return !last && !byAgent;
}

function seenUpTo(sent: Exchange, stored: Exchange): number {
  const answer = sent.prompt ? stored.answer : stored.answer.slice(-sent.answer.length);
  return sent.answer.length > 0 && hasSameText(sent.answer, answer) ? stored.end : stored.start + 1;
}
