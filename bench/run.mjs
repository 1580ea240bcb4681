/** Installs what is missing, builds the library and starts the benchmark. */
import { execSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readOptions } from "./harness/options.mjs";

const options = readOptions();
const bench = import.meta.dirname;
const root = join(bench, "..");
const run = (command, cwd) => execSync(command, { cwd, stdio: "inherit" });

run("node scripts/install.mjs", root);

const lock = createHash("sha256").update(readFileSync(join(bench, "package-lock.json")));
const installed = join(bench, "node_modules", `.installed-${lock.digest("hex")}`);
if (!existsSync(installed)) {
  // A peer's install script reports home, so only the one that unpacks Node 24 is run.
  run("npm ci --ignore-scripts --no-audit --no-fund --loglevel=error", bench);
  run("npm rebuild node --loglevel=error", bench);
  // A "file:" dependency would copy the library's own dependencies into this lock file.
  symlinkSync(root, join(bench, "node_modules", "ag-ui-actors"), "junction");
  writeFileSync(installed, "");
}

if (!options.noBuild) run("npm run --silent build", root);

const { main } = await import("./harness/main.mjs");
await main(options);
