import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";

const page = readFileSync("docs/inspect.md", "utf8");
const [mounting, bridging] = Array.from(page.matchAll(/```ts\n(.*?)```/gs), ([, code]) => code);

async function run(before: string, code: string, after: string) {
  const program = `${before}\n${code}\n${after}`;
  const args = ["--import", "tsx", "--input-type=module", "--eval", program];
  return (await promisify(execFile)(process.execPath, args)).stdout;
}

const given = `
  import { createRuntime, memoryStore } from "ag-ui-actors";
  const store = memoryStore(), agent = (run) => run.text("Hello");`;

test("the page's console example serves the console beside the agent", async () => {
  const printed = await run(
    `${given} const runtime = createRuntime({ store, agent }), userIdOf = () => "s";`,
    mounting,
    `await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
     for (const path of ["/console", "/agent/threads"]) {
       const reply = await fetch("http://127.0.0.1:" + server.address().port + path);
       console.log(reply.status + " " + reply.headers.get("content-type"));
     }
     server.close().closeAllConnections();`,
  );
  expect(printed).toMatch(/^200 text\/html.*\n200 application\/json/);
});

test("the page's inspector example prints the relay's address", async () => {
  const printed = await run(given, bridging, "await inspector.close();");
  expect(printed).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/[\w-]{36}\n$/);
});
