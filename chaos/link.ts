import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";

/** Refused connections fail at once. Held ones stay open and silent, as in a partition. */
type Cut = "refuse" | "hold";

/** One app process's way to the database: a TCP proxy in front of each member. */
export class Link {
  /** The proxy's port for each member's. */
  readonly ports: Record<number, number> = {};
  readonly #sockets = new Set<Socket>();
  readonly #cuts: Cut[] = [];

  static async open(members: number[]): Promise<Link> {
    const link = new Link();
    for (const port of members) {
      const server = createServer({ noDelay: true }, (socket) => link.#carry(socket, port));
      await once(server.listen(0, "127.0.0.1").unref(), "listening");
      link.ports[port] = (server.address() as AddressInfo).port;
    }
    return link;
  }

  /** Returns the function that mends this cut. Cuts may overlap. */
  cut(how: Cut): () => void {
    this.#cuts.push(how);
    this.#apply(this.#sockets);
    return () => {
      this.#cuts.splice(this.#cuts.indexOf(how), 1);
      this.#apply(this.#sockets);
    };
  }

  #apply(sockets: Iterable<Socket>): void {
    for (const socket of sockets) {
      if (this.#cuts.includes("refuse")) socket.destroy();
      else if (this.#cuts.length > 0) socket.pause();
      else socket.resume();
    }
  }

  #carry(app: Socket, port: number): void {
    const member = connect({ host: "127.0.0.1", port, noDelay: true });
    for (const [from, to] of [
      [app, member],
      [member, app],
    ] as const) {
      this.#sockets.add(from);
      from.on("data", (chunk) => to.write(chunk)).on("error", () => {});
      from.on("close", () => {
        this.#sockets.delete(from);
        to.destroy();
      });
    }
    this.#apply([app, member]);
  }
}
