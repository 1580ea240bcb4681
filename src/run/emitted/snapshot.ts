import type { Message, ToolCall, ToolMessage } from "@ag-ui/core";
import { callsOf, isInstruction } from "../../protocol/messages.js";
import { asText, relayMemo, resultEvent, resultTexts } from "../../thread/calls.js";
import type { RunParts } from "../parts.js";
import type { ToolCall as LiveCall } from "../tool-call.js";
import type { EmittedCalls } from "./calls.js";
import { messageIdFor } from "./message-ids.js";

const OUR_TEXTS = new Set<unknown>(Object.values(resultTexts));

/**
 * An agent's snapshot is its own view: it has the true results, and lacks what was kept from it.
 * This gives the clients' view instead, and the calls that the snapshot was the first to tell of.
 * `knowsClientTools` if the agent was told of the client's tools, and so may have called them.
 */
export function forClients(
  snapshot: Message[],
  parts: RunParts,
  emitted: EmittedCalls,
  knowsClientTools: boolean,
): { messages: Message[]; noted: LiveCall[] } {
  const {
    settings,
    output: { transcript },
    start,
    reasoning,
    mask,
  } = parts;
  const allowed = settings.allowFromClient;
  const given = new Set(snapshot.map(({ id }) => id));
  const withheld = allowed?.instructions
    ? []
    : start.thread.messages.filter((held) => isInstruction(held) && !given.has(held.id));
  const shown = new Map<string, Message>(withheld.map((message) => [message.id, message]));
  const holderOf = (id: string) => shown.get(id) ?? transcript.get(id);
  /** Our ids for the agent's calls so far. A result belongs to the latest call of its id. */
  const callIds = new Map<string, string>();
  const answered = new Set<string>();
  const noted: LiveCall[] = [];
  const clientTools = new Set(
    knowsClientTools ? start.request?.input.tools.map(({ name }) => name) : [],
  );
  const earlier = new Set(start.thread.messages.map(({ id }) => id));
  // Only what follows the thread is this turn's. A conversation that the agent restores is over.
  const lastEarlier = snapshot.findLastIndex(({ id }) => earlier.has(id));
  const masked = <Item extends Message | ToolCall>(item: Item): Item =>
    item.metadata ? { ...item, metadata: mask.hide(item.metadata) } : item;

  function withOurId(call: ToolCall, parentId: string, isNew: boolean): ToolCall {
    const agentIdOf = (id: string) =>
      relayMemo({ memo: parts.calls.known(id)?.memo, executor: "relay" })?.id;
    const parent = transcript.get(parentId);
    const streamed =
      parent && callsOf(parent).find(({ id }) => id === call.id || agentIdOf(id) === call.id);
    let id = streamed?.id ?? mask.idOf(call.id);
    if (!parts.calls.isTaken(id) || answered.has(id)) {
      noted.push(emitted.note(parentId, call, isNew && clientTools.has(call.function.name)));
      id = noted.at(-1)!.id;
    }
    callIds.set(call.id, id);
    return { ...masked(call), id };
  }

  for (const [position, message] of snapshot.entries()) {
    const isNew = lastEarlier >= 0 && position > lastEarlier;
    const toolCallId =
      message.role === "tool"
        ? (callIds.get(message.toolCallId) ?? mask.idOf(message.toolCallId))
        : undefined;
    const id = messageIdFor(message.id, { role: message.role, toolCallId }, holderOf, false);
    let own: Message | undefined = { ...masked(message), id };
    if (own.role === "assistant" && own.toolCalls)
      own.toolCalls = own.toolCalls.map((call) => withOurId(call, id, isNew));
    if (own.role === "activity") own = { ...own, content: mask.hide(own.content) };
    // The agent was not shown a user's links.
    if (own.role === "user" && !allowed?.urls && Array.isArray(transcript.get(id)?.content))
      own = transcript.get(id);
    if (own?.role === "tool") {
      own = answered.has(toolCallId!)
        ? undefined
        : resultFor({ ...own, toolCallId: toolCallId! }, parts, emitted);
      answered.add(toolCallId!);
    }
    if (own) shown.set(own.id, own);
  }
  const messages = [...shown.values()];
  return { messages: settings.publish?.reasoning ? messages : reasoning.strip(messages), noted };
}

function resultFor(
  message: ToolMessage,
  { calls, output }: RunParts,
  emitted: EmittedCalls,
): Message | undefined {
  const { id, role, toolCallId, content, error, subagentRunId } = message;
  const held = output.transcript.resultOf(toolCallId);
  // The agent was given one of our notes for a call without a result, and has only kept it.
  const isOurNote = OUR_TEXTS.has(content);
  const resolved = isOurNote ? undefined : emitted.resolve(toolCallId, content);
  // The snapshot itself tells clients of it.
  if (resolved) resolved.resultId = undefined;

  const known = calls.known(toolCallId);
  // What the client answered is the client's to keep, and nothing else of such a call is shown.
  if (!known?.result && (known || held || isOurNote)) return held && { ...held, id };
  const result = known?.result ?? calls.redact("", content);
  const shown = result.published ?? result.content;
  const metadata = known && resultEvent(id, { snapshot: known.snapshot, result }).metadata;
  return {
    id,
    role,
    toolCallId,
    content: shown,
    error: error && asText(shown),
    subagentRunId,
    metadata,
  };
}
