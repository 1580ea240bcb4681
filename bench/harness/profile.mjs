import { table, toMarkdown } from "../report/format.mjs";
import { saveJson } from "./output.mjs";

const TOP = 25;

function sourceOf({ url, functionName }) {
  if (!url) return functionName.startsWith("(") ? functionName : "native";
  if (url.startsWith("node:")) return url.split("/", 2).join("/");
  return (
    /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(url)?.[1] ??
    (url.includes("/dist/") ? "ag-ui-actors" : "bench")
  );
}

function placeOf({ url, lineNumber, functionName }) {
  const file = url.replace(/.*\/node_modules\/|^file:.*?\/(?=dist\/|bench\/)/, "");
  return `\`${functionName || "(anonymous)"}\` ${file && `${file}:${lineNumber + 1}`}`;
}

/** The largest shares of the time that was not idle, with functions grouped by `keyOf`. */
function shares({ nodes }, keyOf) {
  const busy = nodes.filter(({ callFrame }) => callFrame.functionName !== "(idle)");
  const total = busy.reduce((sum, { hitCount }) => sum + hitCount, 0);
  const hits = new Map();
  for (const { callFrame, hitCount } of busy) {
    const key = keyOf(callFrame);
    hits.set(key, (hits.get(key) ?? 0) + hitCount);
  }
  return [...hits]
    .sort(([, a], [, b]) => b - a)
    .map(([key, count]) => [`${((100 * count) / total).toFixed(1)}%`, key]);
}

/** Saves a profile for Chrome's DevTools, and prints where its self time went. */
export async function reportProfile(name, profile) {
  const path = await saveJson(`${name}.cpuprofile`, profile);
  const sources = shares(profile, sourceOf).slice(0, 12);
  console.log(`\n${path}: ${sources.map((row) => row.join(" ")).join(", ")}\n`);
  console.log(
    await toMarkdown([table(["Self", "Function"], shares(profile, placeOf).slice(0, TOP))]),
  );
}
