import {
  contentHasMedia,
  contentToText,
  EventType,
  type AGUIEvent,
  type ToolMessage,
} from "@ag-ui/core";
import type { Logger } from "../agent/logger.js";
import { Batch } from "./batch.js";
import { errorEvent } from "./lifecycle-events.js";
import type { Sink } from "./stream.js";

const MAY_DIFFER =
  /^\{"type":"(?:RUN_FINISHED|TOOL_CALL_RESULT|MESSAGES_SNAPSHOT)"|"subagentRunId":/;

/** Adapts events for a client that sent no `protocolVersion`, whose parser predates 1.0. */
export function forOlderClient(sink: Sink, logger: Logger): Sink {
  const lost = (what: string) => logger.warn({}, `A client older than AG-UI 1.0 gets ${what}.`);

  return (batch) => {
    if (!batch.events.some((json) => MAY_DIFFER.test(json))) return sink(batch);
    // A dropped event splits the batch, so that the others keep their numbers.
    const parts = [{ first: batch.first, events: [] as string[] }];
    batch.events.forEach((json, index) => {
      const event = downgrade(JSON.parse(json) as AGUIEvent, lost);
      if (event) parts.at(-1)!.events.push(JSON.stringify(event));
      else parts.push({ first: batch.first && batch.first + index + 1, events: [] });
    });
    return (async () => {
      for (const { first, events } of parts) {
        if (events.length > 0) await sink(new Batch(first, events));
      }
    })();
  };
}

function downgrade(event: AGUIEvent, lost: (what: string) => void): AGUIEvent | undefined {
  if ("subagentRunId" in event) {
    lost("subagents' output as the main agent's, without their start, end and steps");
    if (/^(SUBAGENT|STEP)_/.test(event.type)) return undefined;
    delete event.subagentRunId;
  }
  const asText = <Result extends Pick<ToolMessage, "content">>(result: Result): Result => {
    if (contentHasMedia(result.content)) lost("only the text of a tool's result");
    return { ...result, content: contentToText(result.content) };
  };
  if (event.type === EventType.TOOL_CALL_RESULT) return asText(event);
  if (event.type === EventType.MESSAGES_SNAPSHOT) {
    return {
      ...event,
      messages: event.messages.map((message) =>
        message.role === "tool" ? asText(message) : message,
      ),
    };
  }
  if (event.type !== EventType.RUN_FINISHED) return event;
  if (event.outcome?.type === "cancelled") {
    lost("a cancelled run as an error");
    return errorEvent("run_cancelled");
  }
  return event.outcome?.type === "success" ? { ...event, outcome: { type: "success" } } : event;
}
