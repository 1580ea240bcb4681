// The frameworks need a newer Node than the library does, so one is installed along with them.
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const modifiedAt = (relative) => statSync(path(relative), { throwIfNoEntry: false })?.mtimeMs ?? 0;

function run(command, args, options) {
  const { status } = spawnSync(command, args, { stdio: "inherit", ...options });
  if (status !== 0) process.exit(status ?? 1);
}

const node = "node_modules/node/bin/node";
const isStale = modifiedAt("node_modules/.package-lock.json") < modifiedAt("package-lock.json");
if (isStale || modifiedAt(node) === 0) {
  console.log("Installing LangGraph, Mastra and Node 24…");
  const install = "npm ci --ignore-scripts --no-audit --no-fund --loglevel=error";
  run(`${install} && npm rebuild node`, [], { cwd: path("."), shell: true });
}
const vitest = [
  path("../../node_modules/vitest/vitest.mjs"),
  "run",
  "-c",
  path("vitest.config.ts"),
];
run(path(node), [...vitest, ...process.argv.slice(2)], { cwd: path("../..") });
