import type { AGUIEvent } from "@ag-ui/core";
import { createParser } from "eventsource-parser";
import type { Refusal } from "../../schema/errors.js";
import { RefusedError, type RunTarget, type StreamRequest, type Transport } from "./transport.js";

export interface Endpoint {
  url: string;
  fetch(url: string, init: RequestInit): Promise<Response>;
  /** The run's POST. Other requests take their headers and credentials from it. */
  post(): RequestInit;
}

const threadPath = (threadId: string) => `/threads/${encodeURIComponent(threadId)}`;

const runPath = ({ threadId, runId }: RunTarget) =>
  `${threadPath(threadId)}/runs/${encodeURIComponent(runId)}`;

function queryOf(members: Record<string, string | number | boolean | undefined>): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(members))
    if (value !== undefined) query.set(name, String(value));
  const text = query.toString();
  return text && `?${text}`;
}

/** A route's URL. The endpoint's may be relative, and keeps any query that it has. */
function routeUrl(endpoint: string, route: string): string {
  const [, base = "", query] = /^([^?#]*?)\/*(?:\?([^#]*))?(?:#.*)?$/s.exec(endpoint)!;
  return query ? `${base}${route}${route.includes("?") ? "&" : "?"}${query}` : base + route;
}

async function refusalOf(response: Response): Promise<RefusedError> {
  const text = await response.text();
  try {
    return new RefusedError(response.status, JSON.parse(text) as Refusal);
  } catch {
    return new RefusedError(response.status, text);
  }
}

async function send(endpoint: Endpoint, route: string, init: RequestInit): Promise<Response> {
  const url = route ? routeUrl(endpoint.url, route) : endpoint.url;
  const response = await endpoint.fetch(url, { ...endpoint.post(), ...init });
  if (!response.ok) throw await refusalOf(response);
  return response;
}

export const get = (endpoint: Endpoint, route: string, signal: AbortSignal) =>
  send(endpoint, route, { method: "GET", body: undefined, signal });

function open(endpoint: Endpoint, request: StreamRequest, signal: AbortSignal): Promise<Response> {
  switch (request.type) {
    case "run":
      return send(endpoint, "", { signal });
    case "attach":
      // Not Last-Event-ID, which a host's CORS set-up would have to allow by name.
      return get(
        endpoint,
        `${runPath(request)}/events${queryOf({ after: request.after, catchUp: request.catchUp })}`,
        signal,
      );
    case "connect":
      return get(
        endpoint,
        `${threadPath(request.threadId)}/events${queryOf({ follow: request.follow, since: request.since })}`,
        signal,
      );
  }
}

export const sseTransport = (endpoint: Endpoint): Transport => ({
  async stream(request, listener, signal) {
    const response = await open(endpoint, request, signal);
    if (!response.body || !response.headers.get("content-type")?.startsWith("text/event-stream")) {
      throw new RefusedError(response.status, "The reply is not an event stream.");
    }
    const parser = createParser({
      onEvent: ({ id = 0, data }) => listener.event(JSON.parse(data) as AGUIEvent, Number(id)),
    });
    const reader = response.body.pipeThrough(new TextDecoderStream(), { signal }).getReader();
    for (;;) {
      listener.alive();
      const { done, value } = await reader.read();
      if (done) return;
      parser.feed(value);
    }
  },

  async cancel(run, signal) {
    // `keepalive` lets the request outlive a page that is closing.
    const init = { body: "{}", keepalive: true, signal };
    await (await send(endpoint, `${runPath(run)}/cancel`, init)).text();
  },
});
