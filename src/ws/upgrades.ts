import { STATUS_CODES, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { Server as TlsServer } from "node:tls";
import { ConfigurationError } from "../errors.js";
import { pathUnder } from "../http/paths.js";
import type { JsonReply } from "../http/refusal.js";

type UpgradeListener = (request: IncomingMessage, socket: Socket, head: Buffer) => void;

/** The path of each of our own listeners, on any server. */
const paths = new WeakMap<object, string>();

const isFor = (path: string, { url = "", headers }: IncomingMessage) =>
  headers.upgrade?.toLowerCase() === "websocket" && pathUnder(path, url) === "";

/**
 * Once a server has an upgrade listener, Node gives it every request with an Upgrade header, such
 * as the ordinary POST on which Java's client offers h2c. This has one served as it was before.
 */
function handBack(server: Server, request: IncomingMessage, socket: Socket, head: Buffer): void {
  const { method, url, httpVersion, rawHeaders } = request;
  let text = `${method} ${url} HTTP/${httpVersion}\r\n`;
  for (let index = 0; index < rawHeaders.length; index += 2) {
    const name = rawHeaders[index]!;
    if (name.toLowerCase() !== "upgrade") text += `${name}: ${rawHeaders[index + 1]}\r\n`;
  }
  socket.unshift(Buffer.concat([Buffer.from(`${text}\r\n`, "latin1"), head]));
  // The previous response may have left the timeout of an idle connection running.
  socket.setTimeout(0);
  server.emit(server instanceof TlsServer ? "secureConnection" : "connection", socket);
}

/** The responses that each connection has yet to finish, in order. */
const unfinished = new WeakMap<Socket, Set<ServerResponse>>();

function track({ socket }: IncomingMessage, response: ServerResponse): void {
  const responses = unfinished.get(socket) ?? new Set();
  unfinished.set(socket, responses.add(response));
  response.on("close", () => responses.delete(response));
}

/** Node gives up a connection as soon as it reads an upgrade, even one pipelined behind other requests. */
function inTurn(socket: Socket, proceed: () => void): void {
  // Node has taken its own listeners off. A reset would be thrown, and no response told of a drain.
  socket.on("error", destroy);
  const [earlier] = unfinished.get(socket) ?? [];
  if (!earlier) return proceed();
  const passOn = () => earlier.emit("drain");
  socket.on("drain", passOn);
  earlier.on("close", () => {
    socket.off("drain", passOn);
    if (socket.writable) inTurn(socket.off("error", destroy), proceed);
  });
}

function destroy(this: Socket): void {
  this.destroy();
}

/** Takes a server's WebSocket upgrades on one path, until the returned function is called. */
export function takeUpgrades(server: Server, path: string, take: UpgradeListener): () => void {
  if (server.listeners("upgrade").some((other) => paths.get(other) === path)) {
    throw new ConfigurationError(
      `A WebSocket endpoint is already attached at "${path || "/"}". Close it first.`,
    );
  }
  const listener: UpgradeListener = (request, socket, head) => {
    if (isFor(path, request)) return inTurn(socket, () => take(request, socket, head));
    const listeners = server.listeners("upgrade");
    const mayBeTaken = listeners.some((other) => {
      const otherPath = paths.get(other);
      return otherPath === undefined || isFor(otherPath, request);
    });
    if (mayBeTaken || listeners.at(-1) !== listener) return;
    inTurn(socket, () => handBack(server, request, socket.off("error", destroy), head));
  };
  paths.set(listener, path);
  server.on("upgrade", listener).prependListener("request", track);
  return () => void server.off("upgrade", listener).off("request", track);
}

export function refuseUpgrade(socket: Socket, { status, headers, body }: JsonReply): void {
  const lines = Object.entries({ ...headers, Connection: "close" }).map((pair) => pair.join(": "));
  const head = [`HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ""}`, ...lines].join("\r\n");
  socket.end(`${head}\r\n\r\n${body}`, () => socket.destroy());
}
