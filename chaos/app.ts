import net from "node:net";
import type { Db, Document, FindOneAndUpdateOptions } from "mongodb";
import { Contact } from "../src/store/contact.js";
import { host } from "../test/cluster/support/host.js";

/** Lets a save replace a run whatever has become of it, for the checker to notice. */
function withoutRevisionCheck(db: Db): Db {
  const open = db.collection.bind(db);
  return Object.assign(db, {
    collection(...args: Parameters<typeof open>) {
      const collection = open(...args);
      const save = collection.findOneAndUpdate.bind(collection);
      return Object.assign(collection, {
        findOneAndUpdate: (
          { revision: _revision, live: _live, ...identity }: Document,
          update: Document,
          options: FindOneAndUpdateOptions,
        ) => save(identity, update, options),
      });
    },
  });
}

/** The driver learns the members' own addresses from them, so its links are put in underneath it. */
function connectThrough(ports: Record<number, number>): void {
  const connect = net.createConnection;
  Object.assign(net, {
    createConnection: (options: net.TcpNetConnectOpts) =>
      connect({ ...options, port: ports[options.port]! }),
  });
}

connectThrough(JSON.parse(process.argv.at(-1)!) as Record<number, number>);
if (process.argv.includes("--without-grace")) Contact.prototype.hasLasted = () => true;
host(process.argv.includes("--without-revision-check") ? withoutRevisionCheck : undefined);
