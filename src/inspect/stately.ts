import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { WebSocketServer } from "ws";
import type { InspectionEvent } from "xstate";
import { ConfigurationError, NotFoundError, RefusalError } from "../errors.js";
import { isCrossOrigin } from "../http/origin.js";
import { jsonReply, type JsonReply } from "../http/refusal.js";
import { headerReader } from "../node/streams.js";
import { refuseUnknown } from "../options.js";
import { refuseUpgrade } from "../ws/upgrades.js";
import { viewerPage } from "./viewer-page.js";

export interface StatelyInspectorOptions {
  /** The page that draws the actors, and so is given every event: "https://stately.ai/inspect". */
  viewer: string;
  /** The relay's port on 127.0.0.1. Default: any free one. */
  port?: number;
}

export interface StatelyInspector {
  /** For `createRuntime`'s option of the same name. */
  inspect: (event: InspectionEvent) => void;
  /** The address to open in a browser. Its path is a secret. */
  url: string;
  close: () => Promise<void>;
}

/** How many runs a browser that comes late is shown. */
const KEPT_RUNS = 20;
const MAX_UNSENT_BYTES = 16 * 1024 * 1024;

/** A digest of short arguments, or of a short answer, can be reversed by guessing. */
const withoutDigests = (key: string, value: unknown) =>
  key.endsWith("Digest") ? undefined : value;

/**
 * Shows a runtime's actors in Stately's inspector, through a relay on loopback.
 *
 * @example
 * const { inspect, url } = await statelyInspector({ viewer: "https://stately.ai/inspect" });
 * const runtime = createRuntime({ store, agent, inspect });
 */
export async function statelyInspector(
  options: StatelyInspectorOptions,
): Promise<StatelyInspector> {
  refuseUnknown(options, ["viewer", "port"], "statelyInspector");
  const page = viewerPage(options?.viewer);
  const { createInspector } = await import("@statelyai/inspect").catch((cause: unknown) => {
    const message =
      "statelyInspector needs @statelyai/inspect. Run: npm install @statelyai/inspect";
    throw new ConfigurationError(message, { cause });
  });

  const path = `/${randomUUID()}`;
  const browsers = new WebSocketServer({ noServer: true, maxPayload: 1024 });
  // Whole runs are kept or dropped, since an event means nothing without its actor's definition.
  const runs = new Map<string | undefined, string[]>();

  const server = createServer((request, response) => {
    const { status, headers, body } = refusalOf(request, path) ?? { status: 200, ...page };
    response.writeHead(status, headers).end(body);
  });
  server.on("upgrade", (request, socket: Socket, head) => {
    socket.on("error", () => socket.destroy());
    const refusal = refusalOf(request, path);
    if (refusal) return refuseUpgrade(socket, refusal);
    browsers.handleUpgrade(request, socket, head, (browser) => {
      browser.on("error", () => browser.terminate());
      for (const frames of runs.values()) for (const frame of frames) browser.send(frame);
    });
  });
  await once(server.listen(options.port ?? 0, "127.0.0.1"), "listening");

  const { inspect } = createInspector({
    send(event) {
      const frame = JSON.stringify(event, withoutDigests);
      if (event.type === "@xstate.actor" && !event.parentId) runs.set(event.rootId, []);
      if (runs.size > KEPT_RUNS) runs.delete(runs.keys().next().value);
      runs.get(event.rootId)?.push(frame);
      for (const browser of browsers.clients) {
        if (browser.bufferedAmount > MAX_UNSENT_BYTES) browser.terminate();
        else browser.send(frame);
      }
    },
  });

  return {
    inspect: (event) => inspect.next?.(event),
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`,
    close: () =>
      new Promise((resolve) => {
        for (const browser of browsers.clients) browser.terminate();
        server.close(() => resolve()).closeAllConnections();
      }),
  };
}

/** Another site can reach loopback by its own script, or by a name that it points there. */
function refusalOf(request: IncomingMessage, path: string): JsonReply | undefined {
  const isLocal = /^(127\.0\.0\.1|localhost):\d+$/.test(request.headers.host ?? "");
  const refusal =
    !isLocal || isCrossOrigin(headerReader(request))
      ? new RefusalError("forbidden_origin", "Only the inspector's own page may connect.")
      : request.url !== path && new NotFoundError("inspector");
  return refusal ? jsonReply(refusal.status, refusal) : undefined;
}
