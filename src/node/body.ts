import type { IncomingMessage, ServerResponse } from "node:http";
import { ConfigurationError } from "../errors.js";
import type { JsonReply } from "../http/refusal.js";
import { readBody } from "../input/body.js";

/** The caller has already refused a Content-Length over `maxBytes`. */
export function requestBody(
  request: IncomingMessage & { body?: unknown },
  maxBytes: number,
): unknown {
  if (request.readableEnded) {
    if (request.body !== undefined) return request.body;
    throw new ConfigurationError("Something read the request's body and did not set request.body.");
  }
  if (request.destroyed || request.headers["content-length"] === undefined) {
    // Destroying the request at the limit would take the refusal's connection with it.
    return readBody(request.iterator({ destroyOnReturn: false }), maxBytes);
  }
  // Node holds a body to its declared length, and events cost less than an async iterator.
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    request
      .on("data", (chunk: Buffer) => chunks.push(chunk))
      .on("end", () => resolve(Buffer.concat(chunks.splice(0))))
      .on("error", reject)
      .resume();
  });
}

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
