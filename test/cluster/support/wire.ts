import { request as httpRequest } from "node:http";
import type { AGUIEvent, RunAgentInput } from "@ag-ui/core";
import type { Refusal } from "ag-ui-actors";
import type { ClientFrame, ServerFrame } from "ag-ui-actors/ws";
import { createParser } from "eventsource-parser";
import { WebSocket } from "ws";

export type Request = RunAgentInput | Exclude<ClientFrame, { type: "cancel" }>;

export interface ReadOptions {
  transport?: "sse" | "websocket";
  /** Drops the connection on getting this many events. */
  cutAfter?: number;
}

/** One exchange as a client saw it, with no retries. */
export class Reading {
  readonly events: AGUIEvent[] = [];
  /** Each event's sequence number, or 0 if it had none. */
  readonly ids: number[] = [];
  refusal: (Refusal & { status: number }) | undefined;
  /** `ended`: the server said that it had sent everything. */
  state: "open" | "ended" | "refused" | "broken" = "open";
  heartbeats = 0;
  readonly done: Promise<this>;
  readonly #cutAfter: number | undefined;
  readonly #hangUp: () => void;
  #resolve!: (reading: this) => void;

  constructor(url: string, request: Request, { transport = "sse", cutAfter }: ReadOptions = {}) {
    this.done = new Promise((resolve) => (this.#resolve = resolve));
    this.#cutAfter = cutAfter;
    this.#hangUp = transport === "sse" ? this.#sse(url, request) : this.#webSocket(url, request);
  }

  readonly cut = () => this.#finish("broken");

  #finish(state: this["state"], refusal?: this["refusal"]): void {
    if (this.state !== "open") return;
    this.state = state;
    this.refusal = refusal;
    this.#hangUp();
    this.#resolve(this);
  }

  #take(id: number, event: AGUIEvent): void {
    if (this.state !== "open") return;
    this.ids.push(id);
    if (this.events.push(event) === this.#cutAfter) this.cut();
  }

  #sse(url: string, request: Request) {
    const parser = createParser({
      onEvent: ({ id, data }) => this.#take(Number(id ?? 0), JSON.parse(data) as AGUIEvent),
      onComment: () => this.heartbeats++,
    });
    const outgoing = sendHttp(url, request).on("error", this.cut);
    outgoing.on("response", (response) => {
      const status = response.statusCode!;
      let body = "";
      response
        .setEncoding("utf8")
        .on("data", (text: string) => (status === 200 ? parser.feed(text) : (body += text)))
        .on("error", this.cut)
        .on("end", () => {
          if (status === 200 || status === 204) this.#finish("ended");
          else this.#finish("refused", { ...(JSON.parse(body) as Refusal), status });
        });
    });
    return () => void outgoing.destroy();
  }

  #webSocket(url: string, request: Request) {
    let next = !("type" in request) ? 1 : request.type === "attach" ? (request.after ?? 0) + 1 : 0;
    const socket = new WebSocket(url)
      .on("open", () => socket.send(JSON.stringify(request)))
      .on("error", this.cut)
      .on("close", this.cut)
      .on("message", (data: Buffer) => {
        const frame = JSON.parse(data.toString()) as ServerFrame | AGUIEvent;
        if (frame.type === "end") this.#finish("ended");
        else if (frame.type === "refused") this.#finish("refused", frame);
        else if (frame.type === "sequence") next = frame.next;
        else if (frame.type === "heartbeat") this.heartbeats++;
        else this.#take(next && next++, frame as AGUIEvent);
      });
    return () => socket.terminate();
  }
}

/** Sends a request over HTTP, on a connection of its own. */
export function sendHttp(url: string, request: Request) {
  if (!("type" in request)) {
    const headers = { "content-type": "application/json" };
    return httpRequest(url, { method: "POST", headers, agent: false }).end(JSON.stringify(request));
  }
  const thread = `${url}/threads/${request.threadId}`;
  if (request.type === "connect") return httpRequest(`${thread}/events`, { agent: false }).end();
  const headers = { "last-event-id": request.after ?? 0 };
  return httpRequest(`${thread}/runs/${request.runId}/events`, { headers, agent: false }).end();
}
