import { fork } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { scratchFolder, writeExamples } from "../support/docs.js";
import { freshDb, mongoUri } from "../support/mongo.js";
import { endingOf, textOf, Thread, until } from "./support/thread.js";

const APP = `
import { once } from "node:events";
export const scope = () => "ada";
export async function agent(run) {
  run.text("Hello");
  await once(process, "SIGTERM");
  run.text(" and goodbye");
}`;

test("the page's server finishes its runs on SIGTERM, and exits by itself", async () => {
  const folder = scratchFolder();
  const [{ file }] = writeExamples("docs/deployment.md", folder);
  writeFileSync(`${folder}/app.js`, APP);

  const probe = createServer().listen(0);
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const env = { ...process.env, PORT: port, MONGODB_URI: mongoUri() + freshDb().databaseName };
  const server = fork(file, { env, execArgv: ["--import", "tsx"] });
  const exited = once(server, "exit");
  onTestFinished(() => void server.kill("SIGKILL"));

  const url = `http://127.0.0.1:${port}`;
  await until(() => fetch(`${url}/capabilities`));
  const readings = ["sse", "websocket"].map((transport) => {
    const thread = new Thread();
    return thread.open({ url }, thread.say("Hi"), { transport });
  });
  await until(() => expect(readings.map(textOf)).toEqual(["Hello", "Hello"]));
  server.kill("SIGTERM");

  for (const reading of readings) {
    expect([endingOf(await reading.done), textOf(reading)]).toEqual([
      "success",
      "Hello and goodbye",
    ]);
  }
  expect(await exited).toEqual([0, null]);
});
