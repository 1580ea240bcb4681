import type { Socket } from "node:net";
import type { WebSocket } from "ws";
import type { ServerFrame } from "../../schema/frames.js";
import { PIECE_CHARS, piecesOf, type Batch } from "../delivery/batch.js";
import { drained } from "../node/streams.js";

/** Two, so that one stall of our own event loop does not pass for the peer's death. */
const UNANSWERED_PINGS = 2;

/** The sending half of a connection. */
export class Peer {
  readonly #webSocket: WebSocket;
  readonly #socket: Socket;
  /** Events that are being sent in pieces. No other message may come between their fragments. */
  #sending: Promise<void> | undefined;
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

  /** Sends each event as a message. A promise means that the peer is behind, until it resolves. */
  send(batch: Batch): Promise<void> | undefined {
    if (batch.isOnePiece) return this.#sendWhole(batch.events);
    return (this.#sending = this.#sendInPieces(batch).then(() => (this.#sending = undefined)));
  }

  control(frame: ServerFrame): Promise<void> | undefined {
    if (this.#sending) return this.#sending.then(() => this.control(frame));
    return this.#sendWhole([JSON.stringify(frame)]);
  }

  #sendWhole(texts: readonly string[]): Promise<void> | undefined {
    if (!this.isOpen) return undefined;
    this.#cork();
    for (const text of texts) this.#webSocket.send(text);
    return this.#socket.writableNeedDrain ? drained(this.#socket) : undefined;
  }

  async #sendInPieces(batch: Batch): Promise<void> {
    for (const event of batch.events) {
      let unsent = event.length;
      for (const piece of piecesOf(event)) {
        if (!this.isOpen) return;
        this.#cork();
        this.#webSocket.send(piece, { fin: (unsent -= piece.length) === 0 });
        if (this.#socket.writableLength >= PIECE_CHARS && this.#socket.writableNeedDrain) {
          await drained(this.#socket);
        }
      }
    }
  }

  /** What one turn of work sends leaves in one write. */
  #cork(): void {
    const socket = this.#socket;
    if (socket.writableCorked) return;
    socket.cork();
    process.nextTick(() => socket.uncork());
  }

  /** Pings the peer, or drops it if it has shown no life since the last pings. */
  beat(isStreaming: boolean): void {
    // Any byte counts, since a pong waits behind a large frame that is still being uploaded.
    if (this.#socket.bytesRead > this.#bytesRead) this.#unansweredPings = 0;
    this.#bytesRead = this.#socket.bytesRead;
    if (this.#unansweredPings++ === UNANSWERED_PINGS) return this.#webSocket.terminate();
    this.#webSocket.ping();
    // Browsers do not show pings to scripts.
    if (isStreaming && !this.#sending && !this.#socket.writableNeedDrain)
      void this.control({ type: "heartbeat" });
  }

  close(code: number, reason: string): void {
    this.#webSocket.close(code, reason);
  }

  stopReading(): void {
    this.#webSocket.pause();
  }
}
