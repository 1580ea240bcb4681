import { json } from "node:stream/consumers";
import { pipeUIMessageStreamToResponse, streamText, toUIMessageStream } from "ai";
import { model, SYSTEM } from "../model/model.mjs";

async function handle(request, response) {
  const { messages } = await json(request);
  const { stream } = streamText({
    model,
    instructions: SYSTEM,
    messages: messages.map(({ role, content }) => ({ role, content })),
  });
  await pipeUIMessageStreamToResponse({ response, stream: toUIMessageStream({ stream }) });
}

export function serve(server) {
  server.on("request", (request, response) => void handle(request, response));
}
