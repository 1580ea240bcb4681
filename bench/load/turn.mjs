import { randomInt, randomUUID } from "node:crypto";
import { writePrompt } from "../model/plan.mjs";
import { TOKEN_COUNT } from "../model/text.mjs";
import { Reply } from "./reply.mjs";
import { readSse } from "./transports.mjs";

/** A new turn: the job's plan at a random place in the text, its request and its checker. */
export function newTurn(job, { threadId = randomUUID(), messages = [], state = {} } = {}) {
  const plan = { ...job.plan, start: randomInt(TOKEN_COUNT) };
  const input = {
    protocolVersion: "1.0",
    threadId,
    runId: randomUUID(),
    messages: [...messages, { id: randomUUID(), role: "user", content: writePrompt(plan) }],
    tools: [],
    context: [],
    state,
    forwardedProps: {},
  };
  return { plan, input, reply: new Reply(plan, job) };
}

/** Reads a stream to its end, which must complete the reply. */
export async function complete(url, input, reply) {
  await readSse(url, input, reply.take);
  reply.assertComplete();
}

export const eventsOf = (url, { threadId, runId }) =>
  `${url}/threads/${threadId}/runs/${runId}/events`;
