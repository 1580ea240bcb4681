// Lets `npm start` and `npm test` work on a fresh clone. It runs before any dependency exists.
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";

const root = new URL("..", import.meta.url);
const modifiedAt = (path) => statSync(new URL(path, root), { throwIfNoEntry: false })?.mtimeMs ?? 0;

// npm writes this file last, so an interrupted install counts as none.
if (modifiedAt("node_modules/.package-lock.json") < modifiedAt("package-lock.json")) {
  console.log("Installing dependencies…");
  const { status } = spawnSync("npm ci --include=dev --no-audit --no-fund --loglevel=error", {
    cwd: root,
    shell: true,
    stdio: "inherit",
  });
  process.exitCode = status ?? 1;
}
