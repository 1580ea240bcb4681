/** Whether cost stays linear: the CPU for each unit at a usual size, and at ten times that. */
import { number, table, times, withSpread } from "../report/format.mjs";
import { SERVERS } from "../servers/list.mjs";
import { warmUpRuns } from "./workloads.mjs";

const plan = { deltas: 20 };

/** Adds turns to the first client's thread. */
const threadOf = (turns) => ({ clients: 1, plan, scenario: "nextTurn", times: turns });

/** Each case gives the job for a size. `prepare` is driven once before it. */
const CASES = {
  deltas: { unit: "delta of a run", size: 20_000, job: (deltas) => ({ plan: { deltas } }) },
  history: {
    unit: "message of a new thread's input",
    size: 5000,
    job: (messages) => ({ scenario: "runWithHistory", messages }),
  },
  thread: {
    unit: "earlier run that a turn resends",
    size: 1000,
    // One client alone would take too long to warm the server up.
    prepare: () => ({ scenario: "wholeThread", clients: 50, turns: 20, times: 3, plan }),
    job: (turns) => ({
      scenario: "wholeThread",
      clients: 1,
      turns,
      units: (turns * (turns - 1)) / 2,
    }),
  },
  reload: {
    unit: "run of a reloaded thread",
    size: 1000,
    prepare: threadOf,
    job: () => ({ scenario: "reload", clients: 1 }),
  },
  tools: {
    unit: "parallel call",
    size: 100,
    settings: { agent: "tools" },
    job: (parallel) => ({ plan: { ...plan, tools: { name: "lookup", rounds: 1, parallel } } }),
  },
  state: {
    unit: "kB of state",
    size: 1000,
    settings: { agent: "tools" },
    job: (kilobytes) => ({
      scenario: "runWithState",
      kilobytes,
      plan: { ...plan, tools: { name: "annotate", rounds: 1, parallel: 1 } },
    }),
  },
};

const costAt = (lab, name, label, { settings = {}, prepare, job }, size) =>
  lab.withServer(name, settings, async (server) => {
    await warmUpRuns(lab, server);
    if (prepare) await server.drive(prepare(size));
    const defaults = { clients: 4, plan, units: size, seconds: 1, warmUp: 3 };
    return lab.measure(server, `${label}-${size}`, { ...defaults, ...job(size) });
  });

/** The bytes that each of a long thread's first and last turns adds to the database. */
const storedBytes = (lab) =>
  lab.withServer("mongodb", {}, async ({ drive, database }) => {
    const turns = lab.sized(CASES.thread.size);
    const sample = turns / 20;
    async function bytesPerTurn(count) {
      const before = await database.usage();
      await drive(threadOf(count));
      return ((await database.usage()).stored - before.stored) / count;
    }
    const early = await bytesPerTurn(sample);
    await drive(threadOf(turns - 2 * sample));
    return { turns, sample, early, late: await bytesPerTurn(sample) };
  });

export async function measure(lab) {
  const figures = { costs: [] };
  for (const [label, growth] of lab.choose({ ...CASES, stored: undefined })) {
    if (label === "stored") {
      if (lab.ours.includes("mongodb")) figures.stored = await storedBytes(lab);
      continue;
    }
    for (const name of lab.ours) {
      const size = lab.sized(growth.size);
      const small = await costAt(lab, name, label, growth, size / 10);
      const large = await costAt(lab, name, label, growth, size);
      figures.costs.push({ label, name, size, small, large });
    }
  }
  return figures;
}

export const present = ({ costs, stored }) => [
  table(
    ["Case", "µs of CPU for each", "Size", "Server", "At a tenth", "At full size", "Ratio"],
    costs.map(({ label, name, size, small, large }) => [
      label,
      CASES[label].unit,
      number(size),
      SERVERS[name].label,
      withSpread(small),
      withSpread(large),
      times(large.median / small.median),
    ]),
  ),
  stored
    ? `In a thread of ${number(stored.turns)} turns, each of the first ${stored.sample} stores ${number(stored.early)} bytes in MongoDB, and each of the last ${stored.sample} stores ${number(stored.late)}.`
    : "",
];
