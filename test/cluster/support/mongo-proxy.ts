import { once } from "node:events";
import { connect, createServer } from "node:net";
import { BSON } from "mongodb";

const OP_MSG = 2013;
/** Where the first document starts in an OP_MSG, and in the OP_REPLY that answers a handshake. */
const BODY = 21;
const HANDSHAKE_BODY = 36;

const documentAt = (message, at) =>
  BSON.deserialize(message.subarray(at, at + message.readInt32LE(at)));

/** Calls back with each whole wire message, which starts with its length. */
function onMessage(socket, listener) {
  let held = Buffer.alloc(0);
  socket.on("data", (chunk) => {
    held = Buffer.concat([held, chunk]);
    for (let length; held.length >= 4 && held.length >= (length = held.readInt32LE(0));) {
      listener(held.subarray(0, length));
      held = held.subarray(length);
    }
  });
}

/**
 * Stands between one client and a mongod, and lets `intercept` decide each data command's fate:
 * `forward` it, forward it but `loseReply`, or `drop` it. The last two cut the connection.
 */
export async function mongoProxy(uri, intercept) {
  const { hostname, port } = new URL(uri);
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: hostname, port: Number(port), noDelay: true });
    const drop = () => [client, upstream].forEach((socket) => socket.destroy());
    let threadName, onReply;
    const exchange = (message, then) =>
      new Promise<void>((resolve) => {
        onReply = (reply) => (then(reply), resolve());
        if (upstream.destroyed) resolve();
        else upstream.write(message);
      });
    const pass = (reply) => client.write(reply);

    client.on("error", drop).on("close", drop);
    upstream.on("error", drop).on("close", () => (onReply?.(Buffer.alloc(0)), drop()));
    onMessage(upstream, (reply) => {
      threadName ??= `conn${documentAt(reply, HANDSHAKE_BODY).connectionId}`;
      onReply(reply);
    });
    onMessage(client, (message) => {
      const forward = () => exchange(message, pass);
      if (message.readInt32LE(12) !== OP_MSG) return void forward();
      const body = documentAt(message, BODY);
      if (body.$db === "admin") return void forward();
      const [name, collection] = Object.entries(body)[0];
      const mentions = (text) => message.includes(text);
      const loseReply = () => exchange(message, drop);
      void intercept({ name, collection, threadName, mentions, forward, loseReply, drop });
    });
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `mongodb://127.0.0.1:${server.address().port}/?directConnection=true`;
}
