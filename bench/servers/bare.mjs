import { json } from "node:stream/consumers";
import { textEvents } from "../model/model.mjs";

/** Answers a run's request with one write for each event, and neither checks nor keeps anything. */
export const writeRuns = (eventsFor) => async (request, response) => {
  const { threadId, runId, messages } = await json(request);
  const send = (event) => response.write(`data: ${JSON.stringify(event)}\n\n`);
  response.writeHead(200, { "content-type": "text/event-stream", "cache-control": "no-cache" });
  send({ type: "RUN_STARTED", threadId, runId });
  for await (const event of eventsFor(messages)) send(event);
  send({ type: "RUN_FINISHED", threadId, runId });
  response.end();
};

export function serve(server) {
  server.on("request", writeRuns(textEvents));
}
