import { expect, test } from "vitest";
import { examplesIn, runProgram } from "../support/docs.js";

const [mounting, bridging] = examplesIn("docs/inspect.md").map(({ code }) => code);
const run = (...parts) => runProgram(parts.join("\n"));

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
