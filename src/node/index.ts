import type { IncomingMessage, ServerResponse } from "node:http";
import { TRANSPORT_OPTIONS, type TransportOptions } from "../http/options.js";
import { pathUnder } from "../http/paths.js";
import { logBrokenStream } from "../http/refusal.js";
import { createRouter, type StreamReply } from "../http/router.js";
import { refuseUnknown } from "../options.js";
import type { Runtime } from "../runtime/api.js";
import { requestBody, sendReply } from "./body.js";
import { drained, headerReader } from "./streams.js";

export type { Caller } from "../http/options.js";

export type NodeHandlerOptions<
  Context = unknown,
  Request extends IncomingMessage = IncomingMessage,
> = TransportOptions<Request, Context>;

/**
 * Serves a runtime's routes, as a `node:http` listener or as Express-style middleware.
 *
 * @example
 * createServer(nodeHandler(runtime, { scope: (request) => userIdOf(request) })).listen(3000);
 */
export function nodeHandler<Context, Request extends IncomingMessage = IncomingMessage>(
  runtime: Runtime<Context>,
  options: NodeHandlerOptions<NoInfer<Context>, Request>,
): (request: Request, response: ServerResponse, next?: () => void) => void {
  refuseUnknown(options, TRANSPORT_OPTIONS, "nodeHandler");
  const router = createRouter(runtime, options);

  function stream(request: Request, response: ServerResponse, reply: StreamReply) {
    // The client may have left while its run was being admitted.
    if (response.destroyed) return reply.stream.close();
    response.on("close", () => {
      if (!response.writableEnded) reply.stream.close();
    });
    response.writeHead(200, reply.encoding.headers);
    // A run's first event takes the headers with it, but a viewer may have nothing to read yet.
    if (request.method === "GET") response.flushHeaders();
    return router.deliver(reply, {
      isFull: () => response.writableNeedDrain,
      write: (chunk) => (response.write(chunk) ? undefined : drained(response)),
      end: () => response.end(),
      abort: () => response.destroy(),
    });
  }

  return (request: Request & { baseUrl?: string }, response, next) => {
    const { method = "GET", url: target = "/", baseUrl: mount = "" } = request;
    const matched = router.match(method, target);
    // An endpoint at the site's root shares that path with the host's home page.
    const isHomePage = method === "GET" && pathUnder("", mount + target) === "";
    if (next && (!matched || isHomePage)) return next();
    const header = headerReader(request);
    const body = () => requestBody(request);
    router
      .answer(matched, { method, target, mount, header, body }, request)
      .then((reply) =>
        "stream" in reply
          ? stream(request, response, reply)
          : sendReply(request, response, reply, runtime.limits.bodyBytes),
      )
      .catch((error: unknown) => {
        // Other middleware, such as a timeout, has answered first.
        logBrokenStream(error, runtime.logger);
        response.destroy();
      });
  };
}
