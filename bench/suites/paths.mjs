/** What this library's other paths cost, on both stores. */
import { execFileSync } from "node:child_process";
import { childEnv } from "../harness/child.mjs";
import { ROOT } from "../harness/output.mjs";
import { summarize } from "../harness/statistics.mjs";
import { number, table, times, verdict, withSpread } from "../report/format.mjs";
import { SERVERS } from "../servers/list.mjs";
import { burst, paced, short, warmUpRuns } from "./workloads.mjs";

const BRIEF = { seconds: 1, warmUp: 2 };
const VIEWERS = 9;
const TURNS = 20;

const shortPaced = { ...paced.job, plan: { deltas: 80, paceMs: 25 }, units: 80 };
const watched = { ...shortPaced, scenario: "watchedRun", clients: 40 };
const withTools = (tools) => ({ ...short.job, plan: { deltas: 20, tools } });

/** A case that is one job on one server. */
const plain = (about, job, settings = {}) => ({
  about,
  measure: (lab, name, label) =>
    lab.withServer(name, settings, async (server) => {
      await warmUpRuns(lab, server, settings.transport === "ws" && { scenario: job.scenario });
      return lab.measure(server, label, { ...job, ...BRIEF });
    }),
});

const overSocket = (about, job) =>
  plain(about, { ...job, scenario: "runOverSocket" }, { transport: "ws" });

const withAgent = (durable) =>
  plain("a short run, on the client", {
    ...short.job,
    scenario: "runWithAgent",
    durable,
    onClient: true,
  });

const CASES = {
  "sse-short": plain("a run", short.job),
  "sse-burst": plain("a delta", burst.job),
  "sse-paced": plain("a delta", shortPaced),
  "ws-short": overSocket("a run", short.job),
  "ws-burst": overSocket("a delta", burst.job),
  "ws-paced": overSocket("a delta", shortPaced),
  "fetch-short": plain("a run", short.job, { transport: "fetch" }),
  "fetch-burst": plain("a delta", burst.job, { transport: "fetch" }),

  viewer: {
    about: `a paced delta, for each of ${VIEWERS} further viewers`,
    measure: (lab, name, label) =>
      lab.withServer(name, {}, async (server) => {
        await warmUpRuns(lab, server);
        const alone = await lab.measure(server, `${label}-none`, {
          ...watched,
          ...BRIEF,
          viewers: 0,
        });
        const all = await lab.measure(server, label, { ...watched, ...BRIEF, viewers: VIEWERS });
        return summarize(all.samples.map((cost) => (cost - alone.median) / VIEWERS));
      }),
  },

  "remote-viewer": {
    about: "a paced delta, on the other instance",
    durableOnly: true,
    measure: (lab, name, label) =>
      lab.withServer(name, {}, ({ url, database }) =>
        lab.withServer(name, { database }, (other) =>
          lab.measure(other, label, {
            ...watched,
            ...BRIEF,
            viewers: 1,
            url,
            viewerUrl: other.url,
            plan: { ...watched.plan, stamp: true },
          }),
        ),
      ),
  },

  thread: plain(`a turn of a thread of ${TURNS}, resending its history`, {
    ...short.job,
    scenario: "wholeThread",
    turns: TURNS,
    units: TURNS,
  }),

  reload: {
    about: `a reload of ${TURNS} turns`,
    measure: (lab, name, label) =>
      lab.withServer(name, {}, async (server) => {
        await server.drive({ ...short.job, scenario: "nextTurn", times: TURNS });
        return lab.measure(server, label, { ...short.job, ...BRIEF, scenario: "reload" });
      }),
  },

  tools: plain(
    "a run with 3 rounds of 2 calls",
    withTools({ name: "lookup", rounds: 3, parallel: 2 }),
    { agent: "tools" },
  ),

  approval: plain(
    "the asking run and its resume",
    { ...withTools({ name: "refund", rounds: 1, parallel: 1 }), scenario: "approveAndResume" },
    { agent: "tools" },
  ),

  "relay-short": relayed("a run", short.job),
  "relay-burst": relayed("a delta", burst.job),
  "http-agent": withAgent(false),
  "durable-agent": withAgent(true),
};

/** A case in which `relayAgent` runs an `HttpAgent` that points at the bare writer. */
function relayed(about, job) {
  return {
    about,
    measure: (lab, ...rest) =>
      lab.withServer("bare", {}, ({ url }) =>
        plain(about, job, { agent: "relay", upstream: url }).measure(lab, ...rest),
      ),
  };
}

const RATIOS = [
  ["ws-short", "sse-short", 1.25],
  ["ws-burst", "sse-burst", 1.25],
  ["ws-paced", "sse-paced", 1.25],
  ["fetch-short", "sse-short"],
  ["fetch-burst", "sse-burst"],
  ["viewer", "sse-paced"],
  ["durable-agent", "http-agent"],
];

const ENTRY_POINTS = [
  "",
  "/machines",
  "/ai-sdk",
  "/node",
  "/fetch",
  "/ws",
  "/mongodb",
  "/relay",
  "/client",
];

/** Milliseconds until a new process has imported an entry point. */
function importTime(specifier, repeats) {
  const script = `const began = performance.now(); await import("${specifier}"); console.log(performance.now() - began)`;
  const args = ["--input-type=module", "--eval", script];
  const sample = () => Number(execFileSync(process.execPath, args, { cwd: ROOT, env: childEnv }));
  return summarize(Array.from({ length: repeats }, sample));
}

export async function measure(lab) {
  const figures = { servers: lab.ours, cases: {}, imports: {} };
  for (const [label, path] of lab.choose({ ...CASES, import: undefined })) {
    if (label === "import") {
      for (const specifier of ENTRY_POINTS.map((entry) => `ag-ui-actors${entry}`)) {
        figures.imports[specifier] = importTime(specifier, lab.options.repeats);
      }
      continue;
    }
    figures.cases[label] = {};
    for (const name of lab.ours.filter((name) => SERVERS[name].durable || !path.durableOnly)) {
      figures.cases[label][name] = await path.measure(lab, name, label);
    }
  }
  return figures;
}

export function present({ servers, cases, imports }) {
  const labels = servers.map((name) => SERVERS[name].label);
  const lag = cases["remote-viewer"]?.mongodb?.latency;
  const ratios = RATIOS.filter(([path, base]) => cases[path] && cases[base]).map(
    ([path, base, limit]) => {
      const each = servers.map((name) => cases[path][name].median / cases[base][name].median);
      const worst = Math.max(...each);
      return [
        `${path} / ${base}`,
        ...each.map(times),
        limit ? `at most ${limit}×, ${verdict(worst, worst <= limit)}` : "",
      ];
    },
  );

  return [
    table(
      ["Case", "µs of CPU for", ...labels],
      Object.entries(cases).map(([label, costs]) => [
        label,
        CASES[label].about,
        ...servers.map((name) => withSpread(costs[name])),
      ]),
    ),
    lag
      ? `A viewer on another instance gets a delta ${number(lag)} ms after the model, at the median.`
      : "",
    table(["Ratio", ...labels, "Target"], ratios),
    table(
      ["Import", "ms"],
      Object.entries(imports).map(([specifier, ms]) => [`\`${specifier}\``, withSpread(ms)]),
    ),
  ];
}
