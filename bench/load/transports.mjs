import { once } from "node:events";
import { Agent, request } from "node:http";
import { text } from "node:stream/consumers";
import { createParser } from "eventsource-parser";
import { WebSocket } from "ws";

const agent = new Agent({ keepAlive: true, maxFreeSockets: Infinity });

/** What a listener returns to drop the connection. */
export const HANG_UP = Symbol("hang up");

/** POSTs the input, or else GETs, and gives `listener` each event and its id until the end. */
export async function readSse(url, input, listener) {
  const outgoing = request(url, {
    agent,
    method: input ? "POST" : "GET",
    headers: { accept: "text/event-stream", ...(input && { "content-type": "application/json" }) },
  });
  const [response] = await once(outgoing.end(input && JSON.stringify(input)), "response");
  if (response.statusCode !== 200)
    throw new Error(`${response.statusCode} ${await text(response)}`);

  await new Promise((resolve, reject) => {
    const parser = createParser({
      onEvent({ data, id }) {
        if (response.destroyed || data === "[DONE]") return;
        if (listener(JSON.parse(data), id) !== HANG_UP) return;
        response.destroy();
        resolve();
      },
    });
    response.setEncoding("utf8").on("end", resolve).on("error", reject);
    response.on("data", (chunk) => {
      try {
        parser.feed(chunk);
      } catch (error) {
        reject(error);
      }
    });
  });
}

/** Opens a socket, and returns a function that carries one run after another over it. */
export async function openSocket(url) {
  const socket = new WebSocket(url);
  let exchange;
  socket.on("close", (code) => exchange?.reject(new Error(`The socket closed with ${code}.`)));
  socket.on("message", (data) => {
    try {
      const frame = JSON.parse(data);
      if (frame.type === "end") exchange.resolve();
      else if (frame.type === "refused") throw new Error(JSON.stringify(frame));
      else exchange.listener(frame);
    } catch (error) {
      exchange.reject(error);
    }
  });
  await once(socket, "open");

  return (input, listener) =>
    new Promise((resolve, reject) => {
      exchange = { listener, resolve, reject };
      socket.send(JSON.stringify(input));
    });
}
