/** Whether heap and handles level off over a long life, with clients that hang up. */
import { setTimeout as sleep } from "node:timers/promises";
import { megabytes, number, table } from "../report/format.mjs";
import { SERVERS } from "../servers/list.mjs";

const RUNS = 100_000;
const READINGS = 10;
const CLIENTS = 50;

/** Of every 20 runs: 16 plain, 2 with a tool call, and 2 whose client hangs up. */
const MIX = [
  { share: 0.1, scenario: "droppedRun", plan: { deltas: 20, paceMs: 2 } },
  { share: 0.1, plan: { deltas: 20, tools: { name: "lookup", rounds: 1, parallel: 1 } } },
  { share: 0.8, plan: { deltas: 20 } },
];

async function soak(lab, server) {
  const readings = [];
  let runs = 0;
  while (readings.length < READINGS) {
    for (const { share, ...job } of MIX) {
      const times = lab.sized((RUNS * share) / READINGS / CLIENTS);
      runs += (await server.drive({ ...job, clients: CLIENTS, times })).done;
    }
    // Gives closing sockets and the store's write-behind time to finish.
    await sleep(250);
    readings.push({ runs, ...(await server.call("retained")) });
    console.error(
      `  soak, ${server.name}: ${megabytes(readings.at(-1).heap)} MB after ${runs} runs`,
    );
  }
  return readings;
}

export async function measure(lab) {
  const figures = {};
  for (const name of lab.ours) {
    figures[name] = await lab.withServer(name, { agent: "tools" }, (server) =>
      lab.profiled(server, "soak", () => soak(lab, server)),
    );
  }
  return figures;
}

export const present = (figures) =>
  Object.entries(figures).flatMap(([name, readings]) => {
    const [middle, last] = [readings[READINGS / 2 - 1], readings.at(-1)];
    const growth = (last.heap - middle.heap) / (last.runs - middle.runs);
    const shown = readings.filter((_, index) => index % 2 === 1);
    return [
      table(
        [`${SERVERS[name].label}, after runs`, ...shown.map(({ runs }) => number(runs))],
        [
          ["Heap and buffers, MB", ...shown.map(({ heap }) => megabytes(heap))],
          ["Resident, MB", ...shown.map(({ rss }) => megabytes(rss))],
          ["Handles", ...shown.map(({ handles }) => handles)],
        ],
      ),
      `Over the second half, the heap changes by ${number(growth)} bytes a run.`,
    ];
  });
