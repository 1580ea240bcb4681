import type { IncomingMessage, Server } from "node:http";
import type { Socket } from "node:net";
import { WebSocketServer, type WebSocket } from "ws";
import { ConfigurationError, RefusalError } from "../errors.js";
import { countSocketEndpoint } from "../http/capabilities.js";
import { Heartbeat } from "../http/heartbeat.js";
import { resolveOptions, TRANSPORT_OPTIONS, type TransportOptions } from "../http/options.js";
import { isCrossOrigin } from "../http/origin.js";
import { refusalReply } from "../http/refusal.js";
import { headerReader } from "../node/streams.js";
import { refuseUnknown } from "../options.js";
import type { RunOptions, Runtime } from "../runtime/api.js";
import { closeCodes, Connection } from "./connection.js";
import { Peer } from "./peer.js";
import { refuseUpgrade, takeUpgrades } from "./upgrades.js";

export { clientFrameSchema, serverFrameSchema } from "../../schema/frames.js";
export type { ClientFrame, ServerFrame } from "../../schema/frames.js";
export type { Caller } from "../http/options.js";

export interface WebSocketOptions<Context = unknown> extends TransportOptions<
  IncomingMessage,
  Context
> {
  /** Other origins whose pages may connect, such as "https://app.example.com". */
  origins?: readonly string[];
  /** How many cancels and refused frames a socket may send in a second. Default: 50. */
  framesPerSecond?: number;
}

export interface WebSocketHandle {
  /** Stops taking upgrades and closes every socket. The server and the runtime stay open. */
  close(): Promise<void>;
}

/** Longer than for SSE, since a peer that misses two pings is dropped. */
const PING_MS = 15_000;

/** How long a peer has to answer our close frame. */
const CLOSE_TIMEOUT_MS = 2000;

/**
 * Serves a runtime over WebSocket on `basePath`, and leaves the server's other paths alone.
 *
 * @example
 * attachWebSocket(server, runtime, { scope: (request) => userIdOf(request) });
 */
export function attachWebSocket<Context>(
  server: Server,
  runtime: Runtime<Context>,
  options: WebSocketOptions<NoInfer<Context>>,
): WebSocketHandle {
  refuseUnknown(options, [...TRANSPORT_OPTIONS, "origins", "framesPerSecond"], "attachWebSocket");
  const { authenticate, basePath, heartbeatMs } = resolveOptions(options, PING_MS);
  const { origins = [], framesPerSecond = 50 } = options;
  if (!Array.isArray(origins) || !origins.every((origin) => /^[\w+.-]+:\/\/[^/*]+$/.test(origin))) {
    throw new ConfigurationError('origins must list exact origins, like "https://example.com".');
  }
  if (!(framesPerSecond >= 1)) throw new ConfigurationError("framesPerSecond must be 1 or more.");

  const endpoint = { runtime, basePath, framesPerSecond };
  const heartbeat = new Heartbeat(heartbeatMs);
  const connections = new Set<Connection<Context>>();
  const settings = {
    noServer: true,
    perMessageDeflate: false,
    maxPayload: runtime.limits.bodyBytes,
    closeTimeout: CLOSE_TIMEOUT_MS,
  };
  const webSockets = new WebSocketServer(settings);

  async function admit(request: IncomingMessage): Promise<RunOptions<Context>> {
    const { origin = "" } = request.headers;
    // Browsers send cookies with any site's WebSocket, and apply no CORS to it.
    if (isCrossOrigin(headerReader(request)) && !origins.includes(origin)) {
      throw new RefusalError("forbidden_origin", "This origin is not in the server's origins.");
    }
    return authenticate(request);
  }

  function serve(webSocket: WebSocket, socket: Socket, caller: RunOptions<Context>): void {
    const connection = new Connection(endpoint, caller, new Peer(webSocket, socket));
    const beat = () => connection.beat();
    connections.add(connection);
    heartbeat.add(beat);
    socket.prependListener("data", (chunk: Buffer) => connection.expect(chunk.length));
    webSocket
      .on("ping", (payload) => connection.discard(payload))
      .on("pong", (payload) => connection.discard(payload))
      .on("message", (data: Buffer, isBinary) => connection.receive(data, isBinary))
      // The peer broke the protocol or the frame limit, and ws is closing with the code for that.
      .on("error", () => connection.detach())
      .on("close", () => {
        connections.delete(connection);
        heartbeat.delete(beat);
        connection.release();
      });
  }

  const release = takeUpgrades(server, basePath, (request, socket, head) => {
    admit(request)
      .then((caller) =>
        webSockets.handleUpgrade(request, socket, head, (ws) => serve(ws, socket, caller)),
      )
      .catch((error: unknown) =>
        refuseUpgrade(socket, refusalReply(error, runtime.logger, basePath)),
      );
  });
  countSocketEndpoint(runtime, 1);

  let closed: Promise<void> | undefined;
  return {
    close: () =>
      (closed ??= new Promise((resolve) => {
        release();
        countSocketEndpoint(runtime, -1);
        webSockets.close(() => resolve());
        for (const each of connections) each.close(closeCodes.goingAway, "The server is closing.");
      })),
  };
}
