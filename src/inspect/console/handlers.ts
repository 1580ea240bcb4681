import type { IncomingMessage, ServerResponse } from "node:http";
import { fetchHandler } from "../../fetch/index.js";
import { TRANSPORT_OPTIONS, type TransportOptions } from "../../http/options.js";
import { logBrokenStream } from "../../http/refusal.js";
import { sendReply } from "../../node/body.js";
import { nodeHandler } from "../../node/index.js";
import { headerReader } from "../../node/streams.js";
import { refuseUnknown } from "../../options.js";
import type { Runtime } from "../../runtime/api.js";
import { createConsoleRouter } from "./router.js";

/** The console's own routes are all GET. */
const bodiless = { mount: "", body: () => ({ parsed: undefined }) };

/**
 * Serves the console for one scope's runs, as a `node:http` listener or Express-style middleware.
 *
 * @example
 * app.use(consoleHandler(runtime, { basePath: "/console", scope: (request) => userIdOf(request) }));
 */
export function consoleHandler<Context, Request extends IncomingMessage = IncomingMessage>(
  runtime: Runtime<Context>,
  options: TransportOptions<Request, NoInfer<Context>>,
): (request: Request, response: ServerResponse, next?: () => void) => void {
  refuseUnknown(options, TRANSPORT_OPTIONS, "consoleHandler");
  const router = createConsoleRouter(runtime, options);
  const borrowed = nodeHandler(runtime, options);

  return (request, response, next) => {
    const { method = "GET", url: target = "/" } = request;
    if (router.isBorrowed(method, target)) return borrowed(request, response);
    if (next && !router.match(target)) return next();
    router
      .answer({ ...bodiless, method, target, header: headerReader(request) }, request)
      .then((reply) => sendReply(request, response, reply, runtime.limits.bodyBytes))
      .catch((error: unknown) => {
        logBrokenStream(error, runtime.logger);
        response.destroy();
      });
  };
}

/** The same console, on any server that speaks `Request` and `Response`. */
export function consoleFetchHandler<Context>(
  runtime: Runtime<Context>,
  options: TransportOptions<Request, NoInfer<Context>>,
): (request: Request) => Promise<Response> {
  refuseUnknown(options, TRANSPORT_OPTIONS, "consoleFetchHandler");
  const router = createConsoleRouter(runtime, options);
  const borrowed = fetchHandler(runtime, options);

  return async (request) => {
    const { pathname, search } = new URL(request.url);
    const target = pathname + search;
    if (router.isBorrowed(request.method, target)) return borrowed(request);
    const header = (name: string) => request.headers.get(name) ?? undefined;
    const { method } = request;
    const reply = await router.answer({ ...bodiless, method, target, header }, request);
    return new Response(reply.body, reply);
  };
}
