import type { Socket } from "node:net";
import type { WebSocket } from "ws";
import type { ServerFrame } from "../../schema/frames.js";
import { drained } from "../node/streams.js";
import { textFrames } from "./text-frames.js";

/** Two, so that one stall of our own event loop does not pass for the peer's death. */
const UNANSWERED_PINGS = 2;

/** The sending half of a connection. */
export class Peer {
  readonly #webSocket: WebSocket;
  readonly #socket: Socket;
  #bytesRead = 0;
  #unansweredPings = 0;

  constructor(webSocket: WebSocket, socket: Socket) {
    this.#webSocket = webSocket;
    this.#socket = socket;
    // A slow reader finds our ping only behind all that it has yet to read.
    socket.on("drain", () => (this.#unansweredPings = 0));
  }

  get isOpen(): boolean {
    return this.#webSocket.readyState === this.#webSocket.OPEN;
  }

  /** Sends each text as a frame. A promise means that the peer is behind, until it resolves. */
  send(texts: readonly string[]): Promise<void> | undefined {
    if (!this.isOpen) return undefined;
    const socket = this.#socket;
    if (!socket.writableCorked) {
      socket.cork();
      process.nextTick(() => socket.uncork());
    }
    // Without compression ws queues nothing, so these keep their order with its pings and close.
    socket.write(textFrames(texts));
    return socket.writableNeedDrain ? drained(socket) : undefined;
  }

  control(frame: ServerFrame): Promise<void> | undefined {
    return this.send([JSON.stringify(frame)]);
  }

  /** Pings the peer, or drops it if it has shown no life since the last pings. */
  beat(isStreaming: boolean): void {
    // Any byte counts, since a pong waits behind a large frame that is still being uploaded.
    if (this.#socket.bytesRead > this.#bytesRead) this.#unansweredPings = 0;
    this.#bytesRead = this.#socket.bytesRead;
    if (this.#unansweredPings++ === UNANSWERED_PINGS) return this.#webSocket.terminate();
    this.#webSocket.ping();
    // Browsers do not show pings to scripts.
    if (isStreaming && !this.#socket.writableNeedDrain) void this.control({ type: "heartbeat" });
  }

  close(code: number, reason: string): void {
    this.#webSocket.close(code, reason);
  }
}
