import type { Message } from "@ag-ui/core";
import type { Transcript } from "../../protocol/transcript.js";
import { shortDigest } from "../../thread/thread.js";
import { isUsableId } from "../checks.js";

type Claimant = Pick<Message, "role" | "subagentRunId"> & { toolCallId?: string };

const kindOf = ({ role, toolCallId = "" }: Claimant) => `${role}${toolCallId}`;

/**
 * The id under which an emitted message is published. Agents give one id to a call, its result,
 * reasoning and text, and clients would keep only one of them. The same message always gets the
 * same replacement, so later events and runs find it again.
 */
export function messageIdFor(
  agentId: string,
  claimant: Claimant,
  holderOf: Transcript["get"],
  matchesOwner = true,
): string {
  const holder = holderOf(agentId);
  const isSame =
    !holder ||
    (kindOf(holder) === kindOf(claimant) &&
      (!matchesOwner || holder.subagentRunId === claimant.subagentRunId));
  if (isSame && isUsableId(agentId)) return agentId;
  const owner = holder && kindOf(holder) === kindOf(claimant) ? claimant.subagentRunId : "";
  return `${agentId.slice(0, 100).toWellFormed()}:${claimant.role}:${shortDigest(JSON.stringify([agentId, claimant.toolCallId, owner]))}`;
}
