import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { LangGraphAgent } from "@ag-ui/langgraph";
import { memoryStore } from "ag-ui-actors";
import { relayAgent } from "ag-ui-actors/relay";
import { beforeAll, expect, test, vi } from "vitest";
import { expectSameAfterReload, results } from "../relay/support.js";
import { ofType, serve, textOf } from "../support/app.js";

let deploymentUrl: string;

beforeAll(async () => {
  const cwd = mkdtempSync(join(tmpdir(), "langgraph-"));
  const server = fork(new URL("langgraph-server.mjs", import.meta.url), { cwd, execArgv: [] });
  const exited = once(server, "exit");
  [deploymentUrl] = await Promise.race([
    once(server, "message"),
    exited.then(() => Promise.reject(new Error("The LangGraph server did not start"))),
  ]);
  return async () => {
    server.kill("SIGKILL");
    await exited;
    rmSync(cwd, { recursive: true });
  };
});

const relayed = (config = {}) =>
  relayAgent(new LangGraphAgent({ deploymentUrl, graphId: "agent", ...config }));

const pauses = {
  "a custom event": {
    config: { emitInterruptOutcome: false },
    outcome: "success",
    resume: (page) =>
      page.run({ forwardedProps: { command: { resume: "yes" } } }, ({ type }) => {
        // The adapter warns that this way is deprecated, which would count as the client's warning.
        if (type === "STEP_STARTED") vi.mocked(console.warn).mockClear();
      }),
  },
  "an interrupt": {
    config: { emitInterruptOutcome: true },
    outcome: "interrupt",
    resume: (page) => page.answer({ payload: "yes" }),
  },
};

test.for(Object.entries(pauses))(
  "a tool that pauses with %s has its result kept from clients, and for the model",
  async ([, { config, outcome, resume }]) => {
    const options = { agent: relayed(config), store: memoryStore() };
    const [app, second] = [await serve(options), await serve(options)];
    const page = app.client();
    const seen: unknown[] = [];
    async function shown(run) {
      const events = await run;
      seen.push(events, await expectSameAfterReload(app, page));
      return events;
    }

    const paused = await shown(page.say("Pay"));
    expect(ofType(paused, "TOOL_CALL_START")).toMatchObject([{ toolCallName: "pay" }]);
    expect(paused.at(-1).outcome.type).toBe(outcome);
    expect(paused.at(-1).outcome.pendingToolCallIds).toBeUndefined();
    expect(textOf(await shown(resume(page)))).toBe("Asked: Pay. Receipts: 1.");
    page.agent.url = second.url;
    expect(textOf(await shown(page.say("And")))).toBe("Asked: Pay, And. Receipts: 1.");
    expect(textOf(await shown(page.say("Bye")))).toBe("Asked: Pay, And, Bye. Receipts: 1.");

    expect(page.agent.messages.map(({ role }) => role).join(" ")).toBe(
      "user assistant tool assistant user assistant user assistant",
    );
    expect(results(page.agent)).toEqual(["[redacted]"]);
    expect(JSON.stringify(seen)).not.toContain("4000-0000");
    const stored = await app.runtime.getMessages({ ...app.thread, unredacted: true });
    expect(results(stored)).toEqual(["card 4000-0000"]);
  },
);

test("two users with one thread id see only their own messages", async () => {
  const app = await serve({ agent: relayed() });
  const [ada, bob] = [app.client(), app.client({ scope: "bob" })];
  await ada.say("Private");
  const events = await bob.say("Hello");
  expect(textOf(events)).toBe("Asked: Hello. Receipts: 0.");
  expect(JSON.stringify(events)).not.toContain("Private");
  expect(textOf(await ada.say("Again"))).toBe("Asked: Private, Again. Receipts: 0.");
});
