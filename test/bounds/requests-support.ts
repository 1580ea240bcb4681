import { fork } from "node:child_process";
import { once } from "node:events";
import { connect as dial } from "node:net";
import { checkStream } from "ag-ui-actors/testing";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { connect } from "../cluster/support/channel.js";
import { bundle } from "../cluster/support/processes.js";
import { freshDb, mongoUri } from "../support/mongo.js";
import { input, until } from "../transport/server.js";
import { post, textOf, wire } from "../transport/wire.js";
import type { ServerMethods } from "./requests-server.js";

export const MIB = 1024 * 1024;

let program: Awaited<ReturnType<typeof bundle>>;
beforeAll(
  async () => void (program = await bundle(new URL("requests-server.ts", import.meta.url))),
);
afterAll(() => program.remove());

export const times = <Item>(length: number, make: (index: number) => Item) =>
  Array.from({ length }, (_, index) => make(index));

/** A server in a process of its own with a 512 MB heap, on which a bystander has a live run. */
export async function cappedServer(limits = {}) {
  const child = fork(program.file, { execArgv: ["--max-old-space-size=512", "--expose-gc"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const remote = connect<ServerMethods>(child, {});
  const port = await remote.start(mongoUri(), freshDb().databaseName, limits);
  const url = `http://127.0.0.1:${port}`;
  const bystander = wire({ kind: "node", url }, "bystander").run(input({ runId: "wait" }));
  await until(() => expect(textOf(bystander.events)).toBe("1 messages"));

  return {
    remote,
    url,

    /** Runs an input to its end. */
    run: (body, user = "ann", kind = "node") => wire({ kind, url }, user).run(body).done,

    /** Sends an input and leaves its run going. Gives the status, and what a refusal says. */
    async start(body, user = "ann") {
      const response = await post(url, body, { "x-user": user });
      if (response.ok) return response.body!.cancel().then(() => "200");
      const { code } = await response.json();
      return `${response.status} ${code} ${response.headers.get("retry-after") ?? "never"}`;
    },

    /** A connection that sends some bytes and reads nothing. */
    async stall(...chunks) {
      const socket = dial(port, "127.0.0.1").on("error", () => {});
      onTestFinished(() => void socket.destroy());
      await once(socket, "connect");
      for (const chunk of chunks) socket.write(chunk);
      return socket;
    },

    /** Releases every run, and checks that the bystander's came through. */
    async finish() {
      await remote.release();
      const { events } = await bystander.done;
      checkStream(events);
      expect(textOf(events)).toBe("1 messages, released");
      expect(events.at(-1).outcome).toEqual({ type: "success" });
    },
  };
}

export const UPGRADE =
  "GET / HTTP/1.1\r\nHost: x\r\nX-User: ann\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
  "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";

/** The head of a client's text frame, whose mask changes nothing. */
export function frameHead(length: number) {
  if (length < 126) return Buffer.of(0x81, 0x80 | length, 0, 0, 0, 0);
  const head = Buffer.alloc(14);
  head.set([0x81, 0xff]);
  head.writeUInt32BE(length, 6);
  return head;
}
