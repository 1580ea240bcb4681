/** Server CPU of every server under the three workloads. */
import { barChart } from "../report/chart.mjs";
import { table, times, verdict, withSpread } from "../report/format.mjs";
import { SERVERS } from "../servers/list.mjs";
import { burst, paced, short, warmUpRuns } from "./workloads.mjs";

const WORKLOADS = { short, burst, paced };

const IN_MEMORY = ["copilotkit", "tanstack", "ai-sdk"];

/** How many times less CPU a server is to need than the cheapest of some peers. */
const TARGETS = [
  { workload: "short", server: "memory", peers: IN_MEMORY, factor: 3 },
  { workload: "short", server: "mongodb", peers: IN_MEMORY, factor: 1.5 },
  { workload: "short", server: "mongodb", peers: ["mastra"], factor: 10 },
  { workload: "burst", server: "memory", peers: IN_MEMORY, factor: 4 },
  { workload: "burst", server: "mongodb", peers: IN_MEMORY, factor: 3 },
  { workload: "paced", server: "memory", peers: IN_MEMORY, factor: 2.5 },
  { workload: "paced", server: "mongodb", peers: IN_MEMORY, factor: 2 },
];

export async function measure(lab) {
  const figures = {};
  for (const [workload, { job }] of lab.choose(WORKLOADS)) {
    figures[workload] = {};
    for (const name of lab.servers) {
      figures[workload][name] = await lab.withServer(name, {}, async (server) => {
        await warmUpRuns(lab, server);
        return lab.measure(server, workload, job);
      });
    }
  }
  return figures;
}

export function present(figures) {
  const workloads = Object.keys(figures);
  const costs = Object.keys(figures[workloads[0]]).map((name) => [
    SERVERS[name].label,
    ...workloads.map((workload) => withSpread(figures[workload][name])),
  ]);

  const ratios = TARGETS.flatMap(({ workload, server, peers, factor }) => {
    const costOf = (name) => figures[workload]?.[name]?.median;
    const [peer] = peers.filter(costOf).sort((a, b) => costOf(a) - costOf(b));
    if (!peer || !costOf(server)) return [];
    const ratio = costOf(peer) / costOf(server);
    const names = [workload, SERVERS[server].label, SERVERS[peer].label];
    return [[...names, times(ratio), `${factor}×, ${verdict(ratio, ratio >= factor)}`]];
  });

  return [
    table(["Server", ...workloads.map((name) => `${name}, µs a ${WORKLOADS[name].unit}`)], costs),
    table(["Workload", "Server", "Against", "Less CPU", "Target"], ratios),
  ];
}

export const chart = (figures) =>
  barChart(
    "Server CPU under three workloads. Shorter is better.",
    Object.entries(WORKLOADS).map(([workload, { title, about, unit }]) => ({
      title: `${title}: µs of server CPU a ${unit}`,
      note: about,
      bars: Object.entries(figures[workload]).map(([name, { median }]) => ({
        ...SERVERS[name],
        value: median,
      })),
    })),
  );
