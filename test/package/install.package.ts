import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { LLMock } from "@copilotkit/aimock";
import { build } from "esbuild";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { stockClient, textOf } from "../support/app.js";
import { examplesIn, projectPath, readPage } from "../support/docs.js";
import { mongoUri } from "../support/mongo.js";

const outside = mkdtempSync(join(tmpdir(), "ag-ui-actors-package-"));
afterAll(() => rmSync(outside, { recursive: true }));

// npm passes its own settings to what it runs, and they would point a nested npm at the checkout.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^npm_config_(local_)?prefix$/i.test(name),
);
const env = { ...Object.fromEntries(inherited), SCARF_ANALYTICS: "false", DO_NOT_TRACK: "1" };

async function run(cwd, command, ...args) {
  try {
    return (await promisify(execFile)(command, args, { cwd, env })).stdout;
  } catch (error: any) {
    throw new Error(`${command} ${args.join(" ")} failed:\n${error.stdout}${error.stderr}`, {
      cause: error,
    });
  }
}

const { name, version, exports } = JSON.parse(readPage("package.json"));
const tarball = join(outside, `${name}-${version}.tgz`);
beforeAll(() => run(projectPath(""), "npm", "pack", "--pack-destination", outside));

test("publint and attw find nothing in the tarball", async () => {
  expect(await run(projectPath(""), "npx", "publint", "run", "--strict", tarball)).toContain(
    "All good",
  );
  await run(projectPath(""), "npx", "attw", "--profile", "esm-only", tarball);
});

describe.for([
  ["tarball", tarball],
  ["git", `git+file://${projectPath("")}`],
])("installed from %s", ([kind, spec]) => {
  const app = join(outside, kind!);
  const install = (...packages) =>
    run(app, "npm", "install", "--no-audit", "--no-fund", ...packages);
  const load = (entry) =>
    run(app, process.execPath, "--input-type=module", "-e", `await import("${join(name, entry)}")`);

  beforeAll(async () => {
    mkdirSync(app);
    writeFileSync(join(app, "package.json"), '{ "type": "module", "private": true }');
    await install(spec, "mongodb@7", "zod@4", "@ai-sdk/openai@3", "typescript@7", "@types/node@20");
  });

  test("the README's program type-checks, and serves an approval from MongoDB", async () => {
    writeFileSync(join(app, "main.ts"), examplesIn("README.md")[0]!.code);
    const flags = "--strict --skipLibCheck --module nodenext --target es2023 --types node main.ts";
    await run(app, "npx", "tsc", ...flags.split(" "));

    const provider = await LLMock.create();
    onTestFinished(() => provider.stop());
    provider.on({ toolResultContains: '"refunded":"A1"' }, { content: "Refunded." });
    provider.onMessage("Refund", {
      toolCalls: [{ name: "refund", arguments: '{"orderId":"A1"}' }],
    });
    const settings = {
      PORT: "0",
      MONGODB_URI: mongoUri(),
      OPENAI_API_KEY: "test",
      OPENAI_BASE_URL: `${provider.url}/v1`,
    };
    const server = spawn(process.execPath, ["main.js"], {
      cwd: app,
      env: settings,
      stdio: ["ignore", "pipe", "inherit"],
    });
    onTestFinished(() => void server.kill());
    const [printed] = await once(server.stdout, "data");

    const page = stockClient(`http://127.0.0.1:${/port: (\d+)/.exec(String(printed))![1]}/`, {});
    expect((await page.say("Refund A1")).at(-1).outcome.type).toBe("interrupt");
    expect(textOf(await page.answer())).toBe("Refunded.");
  });

  test("an entry point loads without optional peers or names the missing one, and all load with them", async () => {
    const entries = Object.keys(exports).filter((entry) => entry !== "./package.json");
    for (const entry of entries) {
      if (!["./relay", "./client", "./copilotkit"].includes(entry)) await load(entry);
      else await expect(load(entry)).rejects.toThrow(/Cannot find package '(@ag-ui\/client|rxjs)'/);
    }
    await install("@ag-ui/client@1", "rxjs@7");
    for (const entry of entries) await load(entry);

    const stdin = { contents: `export * from "${name}/client"`, resolveDir: app };
    const outfile = join(app, "bundle.js");
    await build({ stdin, outfile, bundle: true, platform: "browser", format: "esm" });
    expect(readFileSync(outfile, "utf8")).toContain("DurableAgent");
  });
});
