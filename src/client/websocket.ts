import type { AGUIEvent } from "@ag-ui/core";
import type { ServerFrame } from "../../schema/frames.js";
import { get, type Endpoint } from "./sse.js";
import { RefusedError, type Listener, type Transport } from "./transport.js";

interface Socket {
  send(text: string): void;
  close(): void;
  /** Only in the ws package, whose `close` waits half a minute for a dead peer. */
  terminate?(): void;
  addEventListener(type: "open" | "error", listener: () => void): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
  addEventListener(type: "close", listener: (event: { code: number }) => void): void;
}

/** The standard `WebSocket`, or that of the ws package, which alone can send headers. */
export type WebSocketConstructor = new (
  url: string,
  protocols: string[],
  options: { headers: Record<string, string> },
) => Socket;

const FRAME_TOO_LARGE = 1009;

class HandshakeError extends Error {}

function socketUrl(endpoint: string): string {
  const url = new URL(endpoint, (globalThis as { location?: { href: string } }).location?.href);
  url.hash = "";
  return url.href.replace(/^http/, "ws");
}

function refused(frame: Extract<ServerFrame, { status: number }>): RefusedError {
  const { type: _type, status, ...refusal } = frame;
  return new RefusedError(status, refusal);
}

/** Each request has its own socket, so it is authenticated afresh and none is left idle. */
export function webSocketTransport(endpoint: Endpoint, WebSocket: WebSocketConstructor): Transport {
  const url = socketUrl(endpoint.url);

  const converse = (
    text: string,
    next: number,
    signal: AbortSignal,
    listener?: Listener,
    mayBeSilent = false,
  ) =>
    new Promise<void>((resolve, reject) => {
      const headers = Object.fromEntries(new Headers(endpoint.post().headers));
      const socket = new WebSocket(url, [], { headers });
      let opened = false;
      function settle(error?: unknown) {
        signal.removeEventListener("abort", abort);
        socket.close();
        if (error) reject(error);
        else resolve();
      }
      function abort() {
        socket.terminate?.();
        settle(signal.reason);
      }
      function receive(frame: ServerFrame | AGUIEvent) {
        if (frame.type === "sequence") next = frame.next;
        else if (frame.type === "end" || frame.type === "cancel_done") settle();
        else if (frame.type === "refused" || frame.type === "cancel_refused")
          settle(refused(frame));
        else {
          listener?.alive();
          if (frame.type !== "heartbeat") listener?.event(frame, next && next++);
        }
      }

      signal.addEventListener("abort", abort);
      socket.addEventListener("open", () => {
        opened = true;
        socket.send(text);
        // A reader that has caught up is sent nothing until its run has more to say.
        if (mayBeSilent) listener?.alive();
      });
      socket.addEventListener("message", ({ data }) => {
        try {
          receive(JSON.parse(data as string) as ServerFrame | AGUIEvent);
        } catch (error) {
          settle(error);
        }
      });
      socket.addEventListener("error", () => {
        if (opened) return;
        settle(new HandshakeError("The WebSocket did not open. Does the server list this origin?"));
      });
      socket.addEventListener("close", ({ code }) => {
        const message = "The request is larger than the server allows.";
        settle(
          code === FRAME_TOO_LARGE
            ? new RefusedError(413, { code: "input_too_large", message })
            : new Error(`The WebSocket closed with code ${code}.`),
        );
      });
    });

  async function exchange(...args: Parameters<typeof converse>) {
    const [, , signal] = args;
    try {
      await converse(...args);
    } catch (error) {
      if (!(error instanceof HandshakeError)) throw error;
      // Browsers hide why a handshake failed. HTTP can tell a signed-out user from an outage.
      const reply = await get(endpoint, "/capabilities", signal)
        .then((response) => response.text())
        .catch((failure: unknown) => failure);
      throw reply instanceof RefusedError && reply.status === 401 ? reply : error;
    }
  }

  return {
    stream(request, listener, signal) {
      if (request.type === "run") {
        return exchange(endpoint.post().body as string, 1, signal, listener);
      }
      const next = request.type === "attach" ? request.after + 1 : 0;
      const mayBeSilent =
        request.type === "attach" ? request.after > 0 : request.since !== undefined;
      return exchange(JSON.stringify(request), next, signal, listener, mayBeSilent);
    },
    cancel: (run, signal) => exchange(JSON.stringify({ type: "cancel", ...run }), 0, signal),
  };
}
