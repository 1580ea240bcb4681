import { EventType, type AGUIEvent, type Message, type RunAgentInput } from "@ag-ui/core";
import { Transcript } from "../history/transcript.js";

/** A decision that a frontend tool made arrives as that tool's result, which is JSON text. */
export function withParsedDecisions(input: RunAgentInput): RunAgentInput {
  const resume = input.resume?.map((entry) => {
    const isResult = ({ role, content }: Message) => role === "tool" && content === entry.payload;
    if (typeof entry.payload !== "string" || !input.messages.some(isResult)) return entry;
    try {
      return { ...entry, payload: JSON.parse(entry.payload) as unknown };
    } catch {
      return entry;
    }
  });
  return resume ? { ...input, resume } : input;
}

/**
 * A page adds its decision as the call's tool message, and keeps that over a result that arrives
 * under the same id. This puts a snapshot without the decision ahead of such a result.
 */
export function replacingDecisions(sent: Message[]): (event: AGUIEvent) => AGUIEvent[] {
  const page = new Transcript();
  page.apply({ type: EventType.MESSAGES_SNAPSHOT, messages: sent });

  return (event) => {
    const decision = event.type === EventType.TOOL_CALL_RESULT && page.get(event.messageId);
    page.apply(event);
    if (!decision) return [event];
    // A page sends no activities, and keeps its own unless a snapshot has some.
    const rest = page.messages.filter(({ id, role }) => id !== decision.id && role !== "activity");
    return [{ type: EventType.MESSAGES_SNAPSHOT, messages: structuredClone(rest) }, event];
  };
}
