import type { EventStream } from "../delivery/stream.js";
import { InputError } from "../errors.js";
import { logBrokenStream, toRefusal } from "../http/refusal.js";
import type { RunOptions, Runtime } from "../runtime/api.js";
import type { Peer } from "./peer.js";
import { readRequest, targetOf, type SocketRequest } from "./request.js";

export const closeCodes = { goingAway: 1001, notText: 1003, flood: 1008, brokenStream: 1011 };

const UNANSWERED_FRAMES = 32;

export interface Endpoint<Context> {
  runtime: Runtime<Context>;
  basePath: string;
  framesPerSecond: number;
}

/** Serves one socket's exchanges in turn, and its cancels at once. */
export class Connection<Context> {
  readonly #endpoint: Endpoint<Context>;
  readonly #caller: RunOptions<Context>;
  readonly #peer: Peer;
  #queue = Promise.resolve();
  #queuedBytes = 0;
  #unanswered = 0;
  #second = { startedAt: 0, frames: 0 };
  #exchange: { request: SocketRequest; opened: Promise<EventStream> } | undefined;

  constructor(endpoint: Endpoint<Context>, caller: RunOptions<Context>, peer: Peer) {
    this.#endpoint = endpoint;
    this.#caller = caller;
    this.#peer = peer;
  }

  receive(data: Buffer, isBinary: boolean): void {
    if (!this.#peer.isOpen) return;
    if (isBinary) return this.close(closeCodes.notText, "Frames must be JSON text.");
    if (this.#isFlood()) return this.close(closeCodes.flood, "Too many frames.");

    const request = readRequest(data);
    const answered = () => this.#unanswered--;
    this.#unanswered++;
    if (request.type === "cancel" || (request.type === "invalid" && request.isCancel)) {
      void this.#cancel(request).then(answered);
      return;
    }
    // A client may send its next request on seeing a terminal event, ahead of our `end`.
    this.#queuedBytes += data.length;
    this.#queue = this.#queue.then(async () => {
      this.#queuedBytes -= data.length;
      if (this.#peer.isOpen) await this.#serve(request);
      answered();
    });
  }

  beat(): void {
    this.#peer.beat(this.#exchange !== undefined);
  }

  close(code: number, reason: string): void {
    this.#peer.close(code, reason);
    this.detach();
  }

  /** Lets go of the current stream, or of the one that is still being admitted. */
  detach(): void {
    void this.#exchange?.opened.then(
      (stream) => stream.close(),
      () => {},
    );
  }

  #isFlood(): boolean {
    const now = performance.now();
    if (now - this.#second.startedAt >= 1000) this.#second = { startedAt: now, frames: 0 };
    return (
      ++this.#second.frames > this.#endpoint.framesPerSecond ||
      this.#unanswered >= UNANSWERED_FRAMES ||
      this.#queuedBytes > this.#endpoint.runtime.limits.bodyBytes
    );
  }

  async #open(request: Exclude<SocketRequest, { type: "cancel" }>): Promise<EventStream> {
    const { runtime } = this.#endpoint;
    const { scope } = this.#caller;
    switch (request.type) {
      case "run":
        return runtime.run(request.input, this.#caller);
      case "attach": {
        const { threadId, runId, after, catchUp } = request;
        return runtime.attach({ scope, threadId, runId, after, catchUp });
      }
      case "connect": {
        const { threadId, follow, since } = request;
        return runtime.connect({ scope, threadId, follow, since });
      }
      case "invalid":
        throw request.error;
    }
  }

  /** Resolves once the peer has taken the answer, so one that never reads gets nothing more. */
  async #serve(request: Exclude<SocketRequest, { type: "cancel" }>): Promise<void> {
    const opened = this.#open(request);
    this.#exchange = { request, opened };
    let stream: EventStream;
    try {
      stream = await opened;
    } catch (error) {
      this.#exchange = undefined;
      return this.#peer.control({ type: "refused", ...this.#refusal(error) });
    }
    // Exchanges that are served in turn pace themselves, as requests on one HTTP connection do.
    this.#second.frames--;
    try {
      await this.#pipe(stream, firstSequence(request));
    } catch (error) {
      logBrokenStream(error, this.#endpoint.runtime.logger);
      this.#peer.close(closeCodes.brokenStream, "The stream broke before its end.");
    }
    this.#exchange = undefined;
    return this.#peer.control({ type: "end" });
  }

  #pipe(stream: EventStream, expected: number): Promise<void> {
    return stream.pipe(({ first, events }) => {
      if (first !== expected) void this.#peer.control({ type: "sequence", next: first });
      expected = first === 0 ? 0 : first + events.length;
      return this.#peer.send(events);
    });
  }

  async #cancel(request: Extract<SocketRequest, { type: "cancel" | "invalid" }>): Promise<void> {
    try {
      if (request.type === "invalid") throw request.error;
      // A run sent just ahead of its cancel starts on the next microtask, and is then admitted.
      await Promise.resolve();
      const exchange = this.#exchange;
      const current = await exchange?.opened.then(
        () => exchange.request,
        () => undefined,
      );
      const isBare = request.threadId === undefined && request.runId === undefined;
      const { threadId, runId } = isBare && current ? targetOf(current) : request;
      if (threadId === undefined) {
        throw new InputError("invalid_input", "threadId is required.", { member: "threadId" });
      }
      const { scope } = this.#caller;
      const run = await this.#endpoint.runtime.cancel({ scope, threadId, runId });
      await this.#peer.control({ type: "cancel_done", run: { ...run } });
    } catch (error) {
      await this.#peer.control({ type: "cancel_refused", ...this.#refusal(error) });
    }
  }

  #refusal(error: unknown) {
    return toRefusal(error, this.#endpoint.runtime.logger, this.#endpoint.basePath);
  }
}

/** The number that a client gives an exchange's first event, unless it is told another. */
function firstSequence(request: SocketRequest): number {
  if (request.type === "attach") return (request.after ?? 0) + 1;
  return request.type === "run" ? 1 : 0;
}
