import {
  enforceOutgoingInput,
  HttpAgent,
  type AgentSubscriber,
  type HttpAgentConfig,
  type RunAgentResult,
} from "@ag-ui/client";
import type { AGUIEvent, BaseEvent, RunAgentInput } from "@ag-ui/core";
import { Observable } from "rxjs";
import { Link } from "./link.js";
import type { RetryOptions } from "./retry.js";
import { sseTransport } from "./sse.js";
import { createConnectionStore, type ConnectionStore } from "./status.js";
import { Turn } from "./turn.js";
import { webSocketTransport, type WebSocketConstructor } from "./websocket.js";

export interface DurableAgentConfig extends HttpAgentConfig, Partial<RetryOptions> {
  /** Default: "websocket" for a ws: or wss: URL, else "sse". */
  transport?: "sse" | "websocket";
  /** Default: the global one, which Node 20 lacks. */
  WebSocket?: WebSocketConstructor;
}

function socketConstructor(config: DurableAgentConfig): WebSocketConstructor | undefined {
  const { transport = /^wss?:/.test(config.url) ? "websocket" : "sse" } = config;
  if (transport === "sse") return undefined;
  const found = config.WebSocket ?? (globalThis as Pick<typeof config, "WebSocket">).WebSocket;
  if (found) return found;
  throw new TypeError("There is no global WebSocket. Pass the ws package's as `WebSocket`.");
}

/**
 * An `HttpAgent` that sees each event once across lost connections, reloads and server restarts.
 *
 * @example
 * const agent = new DurableAgent({ url: "/agent", threadId });
 * agent.connection.subscribe(({ context }) => show(context.status));
 * await agent.connectAgent();
 */
export class DurableAgent extends HttpAgent {
  /** The connection's status, for a UI to subscribe to. */
  readonly connection: ConnectionStore = createConnectionStore();
  // Not #private: the stock `clone` makes its copy without running a constructor.
  private readonly retry: RetryOptions;
  private readonly WebSocket: WebSocketConstructor | undefined;
  private readonly turns = new Set<Turn>();

  constructor(config: DurableAgentConfig) {
    super(config);
    const { maxRetries = 15, retryDelayMs = 250, maxRetryDelayMs = 5000 } = config;
    const { idleTimeoutMs = 45_000 } = config;
    this.retry = { maxRetries, retryDelayMs, maxRetryDelayMs, idleTimeoutMs };
    this.WebSocket = socketConstructor(config);
  }

  override run(input: RunAgentInput): Observable<BaseEvent> {
    return this.observe("run", input);
  }

  protected override connect(input: RunAgentInput): Observable<BaseEvent> {
    return this.observe("connect", input);
  }

  override runAgent(...args: Parameters<HttpAgent["runAgent"]>): Promise<RunAgentResult> {
    return this.afterAborted(() => super.runAgent(...args));
  }

  override connectAgent(...args: Parameters<HttpAgent["connectAgent"]>): Promise<RunAgentResult> {
    return this.afterAborted(() => {
      // A run may be under way, and `abortRun` has to reach it still.
      if (this.abortController.signal.aborted) this.abortController = new AbortController();
      return super.connectAgent(...args);
    });
  }

  /** Cuts the current connection as a network fault would. The agent then reconnects. */
  dropConnection(): void {
    for (const turn of this.turns) turn.dropConnection();
  }

  override clone(): this {
    const { retry, WebSocket } = this;
    const connection = createConnectionStore();
    return Object.assign(super.clone() as this, { retry, WebSocket, connection, turns: new Set() });
  }

  /**
   * Skips the stock check of answers against `pendingInterrupts`. Only the server knows which are
   * still open: another tab may have answered, and this machine's clock may be wrong.
   */
  protected override onInitialize(input: RunAgentInput, subscribers: AgentSubscriber[]) {
    const pending = this.pendingInterrupts;
    this.pendingInterrupts = [];
    const initialized = super.onInitialize(input, subscribers);
    this.pendingInterrupts = pending;
    return initialized;
  }

  /** An aborted run is still being read, and would write its messages over the next run's. */
  private afterAborted(start: () => Promise<RunAgentResult>): Promise<RunAgentResult> {
    if (this.turns.size === 0 || !this.abortController.signal.aborted) return start();
    for (const turn of this.turns) turn.abandon();
    return this.detachActiveRun().then(start);
  }

  private observe(kind: "run" | "connect", given: RunAgentInput): Observable<AGUIEvent> {
    return new Observable((subscriber) => {
      const input = { ...enforceOutgoingInput(given, { maxEntries: this.maxEnforcedEntries }) };
      const endpoint = {
        url: this.url.replace(/^ws(s?):/, "http$1:"),
        fetch: (url: string, init: RequestInit) => this.fetch(url, init),
        post: () => this.requestInit(input),
      };
      const transport = this.WebSocket
        ? webSocketTransport(endpoint, this.WebSocket)
        : sseTransport(endpoint);
      const link = new Link(transport, this.retry, this.connection);
      const { signal } = this.abortController;
      const turn = new Turn({ agent: this, input, link, signal, subscriber });
      this.turns.add(turn);
      subscriber.add(() => void this.turns.delete(turn));
      turn.perform(kind);
    });
  }
}
