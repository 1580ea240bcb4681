/** Latency, memory and database load with 2,000 streams open at once. */
import { megabytes, number, table, times, verdict } from "../report/format.mjs";
import { SERVERS } from "../servers/list.mjs";
import { warmUpRuns } from "./workloads.mjs";

const STREAMS = 2000;
const PLAN = { deltas: 100, paceMs: 100, stamp: true };
const RUN_SECONDS = (PLAN.deltas * PLAN.paceMs) / 1000;
const HOLD_SECONDS = 10;

async function hold(lab, server) {
  await warmUpRuns(lab, server);
  const holdSeconds = lab.sized(HOLD_SECONDS);
  const readings = async () => ({
    cpu: await server.call("cpuTime"),
    ...(await server.database?.usage()),
  });

  const before = await readings();
  // Clients join over the length of one run, so runs start and end steadily while latency counts.
  const { done, latency } = await lab.profiled(server, "scale", () =>
    server.drive({
      plan: PLAN,
      clients: lab.sized(STREAMS),
      rampMs: RUN_SECONDS * 1000,
      seconds: RUN_SECONDS + holdSeconds,
    }),
  );
  const after = await readings();

  return {
    latency,
    deltasPerSecond: latency.count / holdSeconds,
    residentBytes: await server.call("peakResidentBytes"),
    perRun: Object.fromEntries(
      Object.keys(after).map((key) => [key, (after[key] - before[key]) / done]),
    ),
  };
}

export async function measure(lab) {
  const figures = {};
  for (const name of lab.servers) {
    figures[name] = await lab.withServer(name, {}, (server) => hold(lab, server));
    console.error(`  scale, ${name}: p99 ${figures[name].latency.p99} ms`);
  }
  return figures;
}

export function present(figures) {
  const entries = Object.entries(figures);
  const peers = entries.filter(([name]) => SERVERS[name].role === "peer");
  const leanest = Math.min(...peers.map(([, { residentBytes }]) => residentBytes));
  const latency = figures.mongodb?.latency.p99 / figures.bare?.latency.p99;
  const memory = peers.length > 0 ? figures.mongodb?.residentBytes / leanest : undefined;

  return [
    table(
      ["Server", "Deltas a second", "p50, ms", "p99, ms", "Peak resident, MB", "CPU, µs a run"],
      entries.map(([name, { deltasPerSecond, latency, residentBytes, perRun }]) => [
        SERVERS[name].label,
        ...[deltasPerSecond, latency.p50, latency.p99].map(number),
        megabytes(residentBytes),
        number(perRun.cpu),
      ]),
    ),
    table(
      ["On MongoDB", "Ratio", "Target"],
      [
        [
          "p99 against the bare writer's",
          times(latency),
          `at most 2×, ${verdict(latency, latency <= 2)}`,
        ],
        [
          "Memory against the leanest peer's",
          times(memory),
          `at most 0.5×, ${verdict(memory, memory <= 0.5)}`,
        ],
      ],
    ),
    table(
      [
        "mongod, for each run",
        "CPU, µs",
        "Commands",
        "Documents written",
        "Bytes received",
        "Bytes kept",
      ],
      entries
        .filter(([name]) => SERVERS[name].durable)
        .map(([name, { perRun }]) => [
          SERVERS[name].label,
          ...[perRun.mongodCpu, perRun.commands, perRun.writes, perRun.received, perRun.stored].map(
            number,
          ),
        ]),
    ),
  ];
}
