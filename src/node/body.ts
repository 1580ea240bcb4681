import type { IncomingMessage, ServerResponse } from "node:http";
import { finished } from "node:stream";
import { ConfigurationError } from "../errors.js";
import type { Body } from "../http/body.js";
import type { JsonReply } from "../http/refusal.js";

export function requestBody(request: IncomingMessage & { body?: unknown }): Body {
  if (!request.readableEnded) return { read: (take) => readChunks(request, take) };
  if (request.body !== undefined) return { parsed: request.body };
  throw new ConfigurationError("Something read the request's body and did not set request.body.");
}

/** A refused request is left open, since destroying it would take the refusal's connection too. */
const readChunks = (request: IncomingMessage, take: (chunk: Buffer) => void) =>
  new Promise<void>((resolve, reject) => {
    function onData(chunk: Buffer) {
      try {
        take(chunk);
      } catch (error) {
        request.off("data", onData);
        reject(error);
      }
    }
    finished(request, (error) => (error ? reject(error) : resolve()));
    request.on("data", onData).resume();
  });

const LINGER_MS = 2000;

/** Sends a reply, which may come before the end of a request that will not be read. */
export function sendReply(
  request: IncomingMessage,
  response: ServerResponse,
  { status, headers, body }: JsonReply,
  maxBytes: number,
): void {
  const { "content-length": length, "transfer-encoding": chunked } = request.headers;
  if (request.complete || !(chunked || Number(length) > maxBytes)) {
    response.writeHead(status, headers).end(body);
    return;
  }

  // Node would read all the rest to reuse the connection. Closing at once is no better: with bytes
  // unread that is a reset, which can overtake the reply. So the reply goes out whole and the close
  // waits. Meanwhile a bounded amount is thrown away, for clients that only read after sending.
  response.writeHead(status, { ...headers, Connection: "close" }).write(body ?? "");
  const timer = setTimeout(() => response.end(), LINGER_MS);
  response.on("close", () => clearTimeout(timer));
  let allowance = 2 * maxBytes;
  request
    .on("data", (chunk: Buffer) => {
      allowance -= chunk.length;
      if (allowance < 0) request.pause();
    })
    .on("end", () => response.end())
    .resume();
}
