import { resolveOptions, type TransportOptions } from "../../http/options.js";
import { decodeId, pathUnder, queryOf } from "../../http/paths.js";
import type { JsonReply } from "../../http/refusal.js";
import { createRouter, matchIn } from "../../http/router.js";
import type { Incoming, Route } from "../../http/routes.js";
import type { Runtime } from "../../runtime/api.js";
import type { Page } from "../page.js";
import { consolePage } from "./page.js";

const cursorOf = ({ target }: Incoming) => queryOf(target).get("cursor") || undefined;

/** Answers with nothing, once the caller is known. The page then takes that answer's place. */
const pageRoute: Route = { method: "GET", path: /^$/, json: async () => undefined };

/** What the console needs beyond the agent's own routes. */
const ownRoutes: readonly Route[] = [
  pageRoute,
  {
    method: "GET",
    path: /^\/threads\/([^/]+)\/runs$/,
    json: ({ runtime, request, caller: { scope }, ids }) =>
      runtime.listRuns({
        scope,
        threadId: decodeId(ids[1]!, "threadId"),
        cursor: cursorOf(request),
      }),
  },
  {
    method: "GET",
    path: /^\/interrupts$/,
    json: ({ runtime, request, caller: { scope } }) =>
      runtime.listInterrupts({ scope, cursor: cursorOf(request) }),
  },
  {
    method: "GET",
    path: /^\/unknown-calls$/,
    json: async ({ runtime, caller: { scope } }) => ({
      calls: await runtime.listUnknownCalls({ scope, limit: 200 }),
    }),
  },
];

/** The console's routes, on any kind of server. */
export function createConsoleRouter<Request, Context>(
  runtime: Runtime<Context>,
  options: TransportOptions<Request, Context>,
) {
  const { basePath } = resolveOptions(options);
  const router = createRouter(runtime, options);
  let page: Promise<Page> | undefined;

  /** Whether the agent's handler is to answer. */
  const isBorrowed = (method: string, target: string) =>
    router.match(method, target)?.route.inConsole === true;

  function match(target: string) {
    const path = pathUnder(basePath, target);
    return path === undefined ? undefined : matchIn(ownRoutes, "GET", path);
  }

  async function answer(request: Incoming, original: Request): Promise<JsonReply> {
    const matched = match(request.target);
    const reply = (await router.answer(matched, request, original)) as JsonReply;
    if (matched?.route !== pageRoute || reply.status !== 204) return reply;
    return { status: 200, ...(await (page ??= consolePage())) };
  }

  return { isBorrowed, match, answer };
}
