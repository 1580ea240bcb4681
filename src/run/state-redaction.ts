import { isObject } from "../input/member.js";
import type { LiveRun } from "./live-run.js";
import { asText, redacted } from "./results.js";

/** Whether JSON text may hold a tool message, or a patch towards one. */
export const mentionsCall = (json: string): boolean => /tool_call_id|toolCallId/.test(json);

/**
 * Frameworks such as LangGraph keep their messages in state, true results and all. This gives the
 * state that clients may see, which is the same object if it has no tool message.
 */
export function withoutResults({ calls, settings }: LiveRun, state: unknown): unknown {
  const json = JSON.stringify(state);
  if (!mentionsCall(json)) return state;
  return JSON.parse(json, (_key, node: unknown) => {
    if (!isObject(node) || !("content" in node)) return node;
    const { content, artifact: _, ...message } = node;
    const id = node.tool_call_id ?? node.toolCallId;
    if (typeof id !== "string") return node;
    const call = calls.known(id)?.snapshot;
    const isResult = call
      ? call.value !== "delegated"
      : node.role === "tool" || node.type === "tool";
    if (!isResult) return node;
    const { published } = redacted(asText(content), call?.context.name ?? "", settings.redact);
    return published === undefined ? node : { ...message, content: published };
  });
}
