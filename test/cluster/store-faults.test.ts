import { setTimeout as sleep } from "node:timers/promises";
import { MongoClient } from "mongodb";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { startMongod } from "../../scripts/mongod.js";
import { spawnApp } from "./support/cluster.js";
import { runUpTo, UNKNOWN } from "./support/crash.js";
import { mongoProxy } from "./support/mongo-proxy.js";
import { endingOf, resultsOf, Thread } from "./support/thread.js";

let mongod, admin, app, peer, positions;
const database = "app";

beforeAll(async () => {
  app = spawnApp();
  const other = spawnApp();
  mongod = await startMongod();
  admin = new MongoClient(mongod.uri);
  peer = await other.serve({ uri: mongod.uri, database, leaseMs: 60_000 });

  const dry = await faulty(undefined, undefined, 60_000);
  await converse(dry);
  await dry.instance.stop();
  // How many journal writes a run makes depends on timing, but it makes one.
  positions = dry.commands.filter((command) => !/journal #[2-9]/.test(command));
  expect(positions).toContain("resume: findAndModify agui_runs #2");
});

afterAll(async () => {
  await admin.close();
  await mongod.stop();
});

/** An instance on which one of a thread's database commands meets a fault. */
async function faulty(position, fault, leaseMs) {
  const scene = { thread: new Thread(), commands: [], phase: "", down: false, instance: undefined };
  const uri = await mongoProxy(mongod.uri, (command) => {
    if (scene.down) return command.drop();
    if (!command.mentions(scene.thread.id)) return command.forward();
    const kind = `${scene.phase}: ${command.name} ${command.collection}`;
    const label = `${kind} #${scene.commands.filter((seen) => seen.startsWith(kind)).length + 1}`;
    scene.commands.push(label);
    return label === position ? fault(command, scene) : command.forward();
  });
  scene.instance = await app.serve({ uri, database, leaseMs });
  return scene;
}

/** A run that asks for an approval, and the run that gives it. `settle` sees each to its end. */
async function converse(scene, settle = async (_input, reading) => reading) {
  const { thread, instance } = scene;
  const send = async (phase, input) => {
    scene.phase = phase;
    return settle(input, await thread.run(instance, input));
  };
  const paused = await send("ask", thread.say("Please refund order A1."));
  await thread.reload(peer);
  if (endingOf(paused) !== "interrupt") return { paused };
  const approve = thread.approver(paused);
  return { paused, approve, resumed: await send("resume", approve()) };
}

/** Runs a check for a fault at each command, all at once. */
async function atEveryCommand(fault, leaseMs, check, among = positions) {
  const attempts = among.map(async (position) => {
    const scene = await faulty(position, fault, leaseMs);
    try {
      await check(scene);
      expect(scene.commands).toContain(position);
      return [];
    } catch (error) {
      return [`${position}: ${error.stack}`];
    } finally {
      await scene.instance.stop();
    }
  });
  expect((await Promise.all(attempts)).flat()).toEqual([]);
}

// A server holds one setting of the fail point, so commands take turns with it.
let failPoint = Promise.resolve();
const failCommand =
  (how) =>
  ({ name, threadName, forward }) =>
    (failPoint = failPoint.then(async () => {
      const data = { failCommands: [name], threadName, ...how };
      const configure = (mode) =>
        admin.db("admin").command({ configureFailPoint: "failCommand", mode, data });
      const before = await configure({ times: 1 });
      await forward();
      expect((await configure("off")).count).toBe(before.count + 1);
    }));

const writeConcernError = { code: 64, errmsg: "waiting for replication timed out" };

test.each([
  ["an error", "command", failCommand({ errorCode: 8 })],
  ["a closed connection", "command", failCommand({ closeConnection: true })],
  ["a lost acknowledgement", "command", ({ loseReply }) => loseReply()],
  ["a write concern error", "write", failCommand({ writeConcernError })],
])("%s at any one %s goes unnoticed", async (_, kind, fault) => {
  const among = positions.filter((command) => kind === "command" || !command.includes(" find "));
  async function check(scene) {
    const { thread } = scene;
    const { paused, resumed } = await converse(scene);
    expect([endingOf(paused), endingOf(resumed)]).toEqual(["interrupt", "success"]);
    expect(resultsOf(resumed)).toEqual(["receipt 7"]);
    expect(thread.prompts).toHaveLength(2);

    const stored = await thread.attach(peer, resumed.events[0]).done;
    expect(stored.events.slice(1)).toEqual(resumed.events.slice(1));
    await thread.goOn(peer);
    expect(thread.effects).toHaveLength(1);
  }
  await atEveryCommand(fault, 60_000, check, among);
});

test("an outage from any command on, landed or not, repeats nothing and guesses nothing", async () => {
  const outage = (fate) => (command, scene) => {
    scene.down = true;
    // Longer than a request waits, and than a lease. The peer still reaches the database.
    scene.back = sleep(5500).then(() => (scene.down = false));
    return command[fate]();
  };

  async function check(scene) {
    const { thread, instance } = scene;
    const { paused, approve, resumed } = await converse(scene, async (input, reading) => {
      if (!/^(broken|store_unavailable)$/.test(endingOf(reading))) return reading;
      // The request is sent again once the database is back, and the run is read to its end.
      await scene.back;
      await thread.run(instance, input);
      return thread.attach(peer, input).done;
    });
    expect(endingOf(paused)).toMatch(/^(interrupt|worker_lost)$/);
    if (!approve) {
      expect(thread.prompts.length).toBeLessThanOrEqual(1);
      await thread.goOn(peer);
      return expect(thread.effects).toEqual([]);
    }

    expect(endingOf(resumed)).toMatch(/^(success|worker_lost)$/);
    const again = await thread.run(peer, approve());
    const unknown = (await thread.unknownCalls(peer)).length > 0;
    expect([endingOf(again), resultsOf(again)]).toEqual([
      "success",
      [unknown ? UNKNOWN : "receipt 7"],
    ]);
    expect(unknown ? [0, 1] : [1]).toContain(thread.effects.length);
    await thread.goOn(peer);
  }

  await Promise.all(["drop", "loseReply"].map((fate) => atEveryCommand(outage(fate), 4000, check)));
}, 60_000);

test("a lease renewal that is never answered does not hold up the next", async () => {
  const renewals = [];
  const thread = new Thread();
  const uri = await mongoProxy(mongod.uri, (command) => {
    const isRenewal = command.mentions("renewedAt") && command.name === "update";
    if (!isRenewal || command.mentions(thread.id)) return command.forward();
    return renewals.push(command) > 1 && command.forward();
  });
  const instance = await app.serve({ uri, database, leaseMs: 300 });
  const { requester, release } = await runUpTo(instance, "mid-text", thread, thread.say("Hello"));
  await vi.waitFor(() => expect(renewals.length).toBeGreaterThan(1), 5000);
  release();
  await requester.done;
});
