import { createRequestListener } from "@remix-run/node-fetch-server";
import {
  chat,
  chatParamsFromRequest,
  memoryStream,
  toServerSentEventsResponse,
} from "@tanstack/ai";
import { SYSTEM, textEvents } from "../model/model.mjs";

const adapter = {
  kind: "text",
  name: "scripted",
  model: "scripted",
  chatStream: ({ messages, threadId, runId }) =>
    textEvents(messages, {
      before: [{ type: "RUN_STARTED", threadId, runId }],
      after: [{ type: "RUN_FINISHED", threadId, runId, finishReason: "stop" }],
    }),
};

async function handle(request) {
  const { messages, threadId, runId } = await chatParamsFromRequest(request);
  const stream = chat({ adapter, messages, threadId, runId, systemPrompts: [SYSTEM] });
  return toServerSentEventsResponse(stream, { durability: { adapter: memoryStream(request) } });
}

export function serve(server) {
  server.on("request", createRequestListener(handle));
}
