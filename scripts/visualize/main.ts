// Writes visualizations/ from the machines. With --check, only fails if that would change it.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { StateMachine } from "xstate";
import * as exported from "../../machines/index.js";
import { layOut } from "./layout.js";
import { drawSvg } from "./svg.js";

const { values } = parseArgs({ options: { check: { type: "boolean" }, out: { type: "string" } } });
const target = values.out ?? fileURLToPath(new URL("../../visualizations", import.meta.url));
const style = readFileSync(new URL("../../src/inspect/browser/chart.css", import.meta.url), "utf8");

const wanted = new Map<string, string>();
for (const machine of Object.values<unknown>(exported).filter(
  (value) => value instanceof StateMachine,
)) {
  // The context is a function of the input, and the only part of a config that JSON leaves out.
  wanted.set(`${machine.id}.json`, `${JSON.stringify(machine.config, null, 2)}\n`);
  wanted.set(`${machine.id}.svg`, drawSvg(await layOut(machine, true), style));
  wanted.set(join("live", `${machine.id}.svg`), drawSvg(await layOut(machine, false)));
}

if (values.check) {
  const entries = existsSync(target)
    ? readdirSync(target, { recursive: true, withFileTypes: true })
    : [];
  const present = entries
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => relative(target, join(parentPath, name)));
  const stale = [...new Set([...wanted.keys(), ...present])].filter(
    (file) =>
      !present.includes(file) || readFileSync(join(target, file), "utf8") !== wanted.get(file),
  );
  if (stale.length > 0) {
    console.error(`visualizations is out of date (${stale.join(", ")}). Run: npm run visualize`);
    process.exitCode = 1;
  }
} else {
  for (const [file, text] of wanted) {
    mkdirSync(dirname(join(target, file)), { recursive: true });
    writeFileSync(join(target, file), text);
  }
}
