import { once } from "node:events";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createRuntime } from "ag-ui-actors";
import { fetchHandler } from "ag-ui-actors/fetch";
import { mongoStore } from "ag-ui-actors/mongodb";
import { nodeHandler } from "ag-ui-actors/node";
import { attachWebSocket } from "ag-ui-actors/ws";
import { MongoClient } from "mongodb";
import { connect } from "../cluster/support/channel.js";

const waiting = new Set<() => void>();

/** A run whose id starts with "wait" is live until it is released. One called "large" says 6 MB. */
async function agent(run) {
  const { runId, messages } = run.input;
  run.text(runId === "large" ? "é😀".repeat(1_000_000) : `${messages.length} messages`);
  if (!runId.startsWith("wait")) return;
  await new Promise<void>((release) => {
    waiting.add(release);
    run.signal.addEventListener("abort", () => (waiting.delete(release), release()));
  });
  if (!run.signal.aborted) run.text(", released");
}

let runtime;
let server;
const sockets = new Set<{ bytesRead: number; writableLength: number }>();

const methods = {
  async start(uri, database, limits) {
    const store = await mongoStore((await MongoClient.connect(uri)).db(database));
    runtime = createRuntime({ store, agent, limits });
    const scope = (request) => request.headers["x-user"];
    const node = nodeHandler(runtime, { scope });
    const web = fetchHandler(runtime, { basePath: "/fetch", scope: () => "ann" });
    server = createServer((request, response) => {
      if (!request.url!.startsWith("/fetch")) return node(request, response);
      web(new Request(`http://localhost${request.url}`))
        .then(({ body }) => pipeline(Readable.fromWeb(body as never), response))
        .catch(() => response.destroy());
    });
    server.on("connection", (socket) => sockets.add(socket));
    attachWebSocket(server, runtime, { scope });
    await once(server.listen(0, "127.0.0.1"), "listening");
    return server.address().port;
  },

  async startRuns(scope, count) {
    const inputOf = (index) => ({ threadId: `t${index}`, runId: "wait", messages: [] });
    await Promise.all(
      Array.from({ length: count }, (_, index) => runtime.run(inputOf(index), { scope })),
    );
  },

  release() {
    for (const release of waiting) release();
    waiting.clear();
  },

  bytesRead: () => [...sockets].reduce((sum, { bytesRead }) => sum + bytesRead, 0),

  /** How many connections have output that their peers are not taking. */
  stalled: () => [...sockets].filter(({ writableLength }) => writableLength > 0).length,

  memory() {
    // A second collection waits for the buffers that the first one freed.
    gc!();
    gc!();
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  },
};

export type ServerMethods = typeof methods;

connect(process, methods);
process.on("disconnect", () => process.exit());
