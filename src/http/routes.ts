import type { EventStream } from "../delivery/stream.js";
import { InputError, RefusalError } from "../errors.js";
import { bodyTooLarge } from "../input/body.js";
import { decode } from "../input/decode.js";
import type { PageQuery, RunOptions, Runtime } from "../runtime/api.js";
import { capabilitiesOf } from "./capabilities.js";
import type { HeaderReader } from "./origin.js";
import { decodeId, queryOf, wholeNumber } from "./paths.js";

/** A request, as the routes see it on any server. */
export interface Incoming {
  method: string;
  /** The path and query. */
  target: string;
  /** The path prefix that a framework took off `target`. */
  mount: string;
  header: HeaderReader;
  /** Bytes, or whatever the host's parser made of them. */
  body(maxBytes: number): unknown;
}

interface Call<Context> {
  runtime: Runtime<Context>;
  request: Incoming;
  caller: RunOptions<Context>;
  /** What the route's pattern captured. */
  ids: RegExpExecArray;
}

export type Route = { path: RegExp; method: string; needsBody?: true } & (
  | { stream<Context>(call: Call<Context>): Promise<EventStream> }
  | { json<Context>(call: Call<Context>): Promise<unknown> }
);

const threadOf = <Context>({ caller, ids }: Call<Context>) => ({
  scope: caller.scope,
  threadId: decodeId(ids[1]!, "threadId"),
});

const runOf = <Context>(call: Call<Context>) => ({
  ...threadOf(call),
  runId: decodeId(call.ids[2]!, "runId"),
});

async function bodyOf(request: Incoming, maxBytes: number): Promise<unknown> {
  if (Number(request.header("content-length")) > maxBytes) throw bodyTooLarge(maxBytes);
  const body = request.body(maxBytes);
  try {
    return await body;
  } catch (error) {
    if (error instanceof RefusalError) throw error;
    throw new InputError("malformed_input", "The request's body was cut short.");
  }
}

/** The header wins, since an EventSource reconnects to the URL that it began with. */
const cursorOf = ({ header, target }: Incoming) =>
  wholeNumber(header("last-event-id"), "Last-Event-ID") ??
  wholeNumber(queryOf(target).get("after"), "after");

function flagOf({ target }: Incoming, name: string): boolean {
  const value = queryOf(target).get(name) ?? "false";
  if (value === "true" || value === "false") return value === "true";
  throw new InputError("invalid_input", `${name} must be true or false.`, { member: name });
}

function pageOf({ target }: Incoming): PageQuery {
  const query = queryOf(target);
  return {
    limit: wholeNumber(query.get("limit"), "limit"),
    cursor: query.get("cursor") || undefined,
  };
}

/** Room for a thread's title and metadata, however they are spaced and escaped. */
const CHANGES_BYTES = 256 * 1024;

const pattern = (path: string) => new RegExp(`^${path.replaceAll(/:\w+/g, "([^/]+)")}$`);

export const routes: readonly Route[] = [
  {
    method: "POST",
    path: pattern(""),
    needsBody: true,
    stream: async ({ runtime, request, caller }) =>
      runtime.run(await bodyOf(request, runtime.limits.bodyBytes), caller),
  },
  {
    method: "GET",
    path: pattern("/threads/:thread/runs/:run/events"),
    stream: (call) =>
      call.runtime.attach({
        ...runOf(call),
        after: cursorOf(call.request),
        catchUp: flagOf(call.request, "catchUp"),
      }),
  },
  {
    method: "GET",
    path: pattern("/threads/:thread/runs/:run"),
    json: (call) => call.runtime.getRun(runOf(call)),
  },
  {
    method: "POST",
    path: pattern("/threads/:thread/runs/:run/cancel"),
    json: (call) => call.runtime.cancel(runOf(call)),
  },
  {
    method: "POST",
    path: pattern("/threads/:thread/cancel"),
    json: (call) => call.runtime.cancel(threadOf(call)),
  },
  {
    method: "GET",
    path: pattern("/threads/:thread/events"),
    stream: (call) =>
      call.runtime.connect({
        ...threadOf(call),
        follow: flagOf(call.request, "follow"),
        since: queryOf(call.request.target).get("since") || undefined,
      }),
  },
  {
    method: "GET",
    path: pattern("/threads/:thread/messages"),
    json: (call) =>
      call.runtime.getMessages({
        ...threadOf(call),
        ...pageOf(call.request),
        runId: queryOf(call.request.target).get("runId") || undefined,
      }),
  },
  {
    method: "PATCH",
    path: pattern("/threads/:thread"),
    needsBody: true,
    async json(call) {
      const limits = { ...call.runtime.limits, bodyBytes: CHANGES_BYTES };
      return call.runtime.updateThread(
        threadOf(call),
        decode(await bodyOf(call.request, CHANGES_BYTES), limits),
      );
    },
  },
  {
    method: "DELETE",
    path: pattern("/threads/:thread"),
    json: (call) => call.runtime.deleteThread(threadOf(call)),
  },
  {
    method: "GET",
    path: pattern("/threads"),
    json: ({ runtime, request, caller }) =>
      runtime.listThreads({ scope: caller.scope, ...pageOf(request) }),
  },
  {
    method: "GET",
    path: pattern("/capabilities"),
    json: ({ runtime }) => capabilitiesOf(runtime),
  },
];
