import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { mongoUri } from "../support/mongo.js";

const page = readFileSync("docs/stores.md", "utf8");
const [memory, mongo, suite] = Array.from(page.matchAll(/```ts\n(.*?)```/gs), ([, code]) => code);

async function run(code: string) {
  const args = ["--import", "tsx", "--input-type=module", "--eval", code];
  const env = { ...process.env, MONGODB_URI: mongoUri() };
  return (await promisify(execFile)(process.execPath, args, { env })).stdout;
}

test.each([
  ["memory", memory],
  ["MongoDB", mongo],
])("the page's %s example makes a store", async (_, code) => {
  expect(await run(`${code}; process.stdout.write(typeof store.admit)`)).toBe("function");
});

test("the page's conformance example passes under node:test", async () => {
  expect(await run(suite)).toMatch(/pass [1-9]\d+\n.*fail 0\n/);
});
