/** What a client does once. Each takes the client's own state and the job that it is part of. */
import assert from "node:assert/strict";
import { randomInt, randomUUID } from "node:crypto";
import { requireFromLibrary } from "../harness/library.mjs";
import { textAt, TOKEN_COUNT } from "../model/text.mjs";
import { Reply } from "./reply.mjs";
import { HANG_UP, openSocket, readSse } from "./transports.mjs";
import { complete, eventsOf, newTurn } from "./turn.mjs";

export async function run(_client, job) {
  const { input, reply } = newTurn(job);
  await complete(job.url, input, reply);
}

export async function runOverSocket(client, job) {
  client.exchange ??= await openSocket(job.url);
  const { input, reply } = newTurn(job);
  await client.exchange(input, reply.take);
  reply.assertComplete();
}

/** A run that `viewers` others attach to as it starts, at `viewerUrl` or on the same server. */
export async function watchedRun(_client, job) {
  // Only the viewers' latency counts.
  const { plan, input, reply } = newTurn({ ...job, onLatency() {} });
  const url = eventsOf(job.viewerUrl ?? job.url, input);
  const viewers = [];
  await readSse(job.url, input, (event) => {
    while (viewers.length < job.viewers)
      viewers.push(complete(url, undefined, new Reply(plan, job)));
    reply.take(event);
  });
  reply.assertComplete();
  await Promise.all(viewers);
}

/** A run whose client hangs up at its first delta. Every other time, it returns for the rest. */
export async function droppedRun(client, job) {
  const { input, reply } = newTurn(job);
  let cursor;
  await readSse(job.url, input, (event, id) => {
    reply.take(event);
    cursor = id;
    return reply.deltas > 0 && HANG_UP;
  });
  client.returns = !client.returns;
  if (client.returns)
    await complete(`${eventsOf(job.url, input)}?after=${cursor}`, undefined, reply);
}

/** The next turn of the client's thread, with all its history. */
export async function nextTurn(client, job) {
  const { plan, input, reply } = newTurn(job, client.thread);
  await complete(job.url, input, reply);
  const content = textAt(plan.start, plan.deltas);
  input.messages.push({ id: reply.messageId, role: "assistant", content });
  client.thread = { threadId: input.threadId, messages: input.messages };
}

/** A new thread of `turns` turns. */
export async function wholeThread(_client, job) {
  const client = {};
  for (let turn = 0; turn < job.turns; turn++) await nextTurn(client, job);
}

/** Loads the thread that `nextTurn` built, as a reloaded page does. */
export async function reload({ thread }, job) {
  const loaded = [];
  await readSse(`${job.url}/threads/${thread.threadId}/events`, undefined, (event) => {
    if (event.type === "MESSAGES_SNAPSHOT") loaded.splice(0, Infinity, ...event.messages);
    assert.notEqual(event.type, "RUN_ERROR");
  });
  const contents = (messages) => messages.map(({ content }) => content);
  assert.deepEqual(contents(loaded), contents(thread.messages));
}

/** A new thread that arrives with `messages` earlier messages. */
export async function runWithHistory(client, job) {
  client.history ??= Array.from({ length: job.messages }, (_, index) => ({
    id: randomUUID(),
    role: index % 2 ? "assistant" : "user",
    content: textAt(randomInt(TOKEN_COUNT), randomInt(10, 70)),
  }));
  const { input, reply } = newTurn(job, { messages: client.history });
  await complete(job.url, input, reply);
}

/** A run that is sent `kilobytes` of state, publishes it, and has a tool change one row. */
export async function runWithState(client, job) {
  if (!client.rows) {
    client.rows = [];
    for (let bytes = 0; bytes < job.kilobytes * 1000;) {
      const note = textAt(randomInt(TOKEN_COUNT), 20);
      const row = { id: randomUUID(), quantity: randomInt(100), tags: ["open"], note };
      bytes += Buffer.byteLength(JSON.stringify(row));
      client.rows.push(row);
    }
  }
  const { input, reply } = newTurn(job, { state: { rows: client.rows } });
  const seen = new Map();
  await readSse(job.url, input, (event) => {
    seen.set(event.type, event);
    reply.take(event);
  });
  reply.assertComplete();
  assert.equal(seen.get("STATE_SNAPSHOT").snapshot.rows.length, client.rows.length);
  assert.match(seen.get("STATE_DELTA").delta[0].path, /^\/rows\/\d+/);
}

/** A run that ends by asking for approval. Returns the input that would give it. */
export async function askForApproval(_client, job) {
  const { plan, input, reply } = newTurn(job);
  const call = { type: "function", function: { name: plan.tools.name, arguments: "" } };
  const message = { role: "assistant", toolCalls: [call] };
  await readSse(job.url, input, (event) => {
    if (event.type === "TOOL_CALL_START") {
      call.id = event.toolCallId;
      message.id = event.parentMessageId ?? event.toolCallId;
    }
    if (event.type === "TOOL_CALL_ARGS") call.function.arguments += event.delta;
    reply.take(event);
  });
  assert.equal(reply.toolResults, 0);
  const [{ id: interruptId }] = reply.ending.outcome.interrupts;
  const resume = [{ interruptId, status: "resolved", payload: { approved: true } }];
  const messages = [...input.messages, message];
  return { plan, input: { ...input, runId: randomUUID(), messages, resume } };
}

export async function approveAndResume(client, job) {
  const { plan, input } = await askForApproval(client, job);
  await complete(job.url, input, new Reply(plan));
}

/** Cancels a live run from the instance at `otherUrl`, then repeats, reads, lists and deletes. */
export async function manageThread(_client, job) {
  const { input } = newTurn({ plan: { deltas: 600, paceMs: 100 } });
  const thread = `/threads/${input.threadId}`;
  async function ask(method, path) {
    const headers = { "content-type": "application/json" };
    const response = await fetch(job.otherUrl + path, { method, headers });
    assert(response.ok, `${method} ${path} was answered with ${response.status}.`);
    return response;
  }

  await readSse(job.url, input, () => HANG_UP);
  await ask("POST", `${thread}/cancel`);
  await readSse(job.url, input, () => {});
  const report = await (await ask("GET", `${thread}/runs/${input.runId}`)).json();
  assert.equal(report.status, "cancelled");
  const { cursor } = await (await ask("GET", "/threads")).json();
  await ask("GET", `/threads?cursor=${encodeURIComponent(cursor)}`);
  await ask("DELETE", thread);
}

/** A run through the stock `HttpAgent`, or this library's `DurableAgent`. */
export async function runWithAgent(client, job) {
  client.Agent ??= job.durable
    ? (await import("ag-ui-actors/client")).DurableAgent
    : requireFromLibrary("@ag-ui/client").HttpAgent;
  const { input, reply } = newTurn(job);
  const agent = new client.Agent({ url: job.url, initialMessages: input.messages });
  // The client logs what a subscriber throws and goes on, so events are checked afterwards.
  const events = [];
  await agent.runAgent({}, { onEvent: ({ event }) => void events.push(event) });
  events.forEach(reply.take);
  reply.assertComplete();
}
