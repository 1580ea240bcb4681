import { memoryStore } from "ag-ui-actors";
import { checkStream } from "ag-ui-actors/testing";
import { describe, expect, test, vi } from "vitest";
import { gate, intercepted, pausing, statusOf, threadsOf, until } from "../transport/server.js";
import { textOf } from "../transport/wire.js";
import { contents, site } from "./network.js";

describe.each(["sse", "websocket"])("over %s", (transport) => {
  async function halfway(agent = pausing().agent, parameters = {}) {
    const server = await site(transport, { agent });
    const client = server.tab();
    const running = client.agent.runAgent({ runId: "r", ...parameters });
    await until(() => expect(textOf(client.events)).toBe("Hello, "));
    return { ...server, ...client, running };
  }
  const cancelled = (runtime) =>
    until(async () => expect(await statusOf(runtime)).toBe("cancelled"));

  test("abortRun cancels on the server and shows the true ending", async () => {
    const { agent, events, running, runtime } = await halfway();
    agent.abortRun();
    await running;
    checkStream(events);
    expect(events.at(-1).outcome).toEqual({ type: "cancelled" });
    expect(await statusOf(runtime)).toBe("cancelled");
  });

  test("a caller's AbortController does the same", async () => {
    const abortController = new AbortController();
    const { running, runtime } = await halfway(undefined, { abortController });
    abortController.abort();
    await running;
    expect(await statusOf(runtime)).toBe("cancelled");
  });

  test("an abort before the request is sent sends nothing", async () => {
    const { tab, network, runtime } = await site(transport);
    const { agent, events } = tab();
    const running = agent.runAgent();
    agent.abortRun();
    await running;
    expect(events).toMatchObject([{ type: "RUN_ERROR", code: "abort" }]);
    expect(network.connections).toBe(0);
    expect(await threadsOf(runtime)).toEqual([]);
  });

  test("an abort that overtakes its run still cancels it", async () => {
    const admission = gate();
    const wait = vi.fn().mockReturnValueOnce(admission.opened);
    const store = intercepted(memoryStore(), wait);
    const { tab, runtime } = await site(transport, { store, agent: pausing().agent });
    const cancel = vi.spyOn(runtime, "cancel");
    const { agent } = tab();
    const running = agent.runAgent({ runId: "r" });
    await until(() => expect(wait).toHaveBeenCalled());
    agent.abortRun();
    await until(() => expect(cancel).toHaveBeenCalledTimes(4));
    admission.open();
    await running;
    expect(await statusOf(runtime)).toBe("cancelled");
  });

  test("an abort while offline arrives when the network is back", async () => {
    const { agent, events, running, network } = await halfway();
    network.isDown = true;
    network.cut();
    agent.abortRun();
    await until(() => expect(network.connections).toBeGreaterThan(4));
    network.isDown = false;
    await running;
    expect(events.at(-1).outcome).toEqual({ type: "cancelled" });
  });

  test("detaching leaves the run going, and an abort still reaches it", async () => {
    const { agent, runtime, statuses } = await halfway();
    await agent.detachActiveRun();
    expect([statuses.at(-1), await statusOf(runtime)]).toEqual(["idle", "started"]);
    agent.abortRun();
    await cancelled(runtime);
  });

  test("a message sent straight after an abort is kept and answered", async () => {
    const { agent: paused } = pausing();
    const answer = (run) => (run.input.runId === "r" ? paused(run) : run.text("Sure."));
    const { agent, running, runtime } = await halfway(answer);
    agent.abortRun();
    agent.addMessage({ id: "u2", role: "user", content: "Instead" });
    await Promise.all([running, agent.runAgent()]);
    expect(contents(agent)).toEqual(["Hi", "Hello, ", "Instead", "Sure."]);
    await cancelled(runtime);
  });

  test("a second tab can stop the run that it is watching", async () => {
    const { tab, running, runtime } = await halfway();
    const second = tab();
    const watching = second.agent.connectAgent();
    await until(() => expect(textOf(second.events)).toBe("Hello, "));
    second.agent.abortRun();
    await Promise.all([running, watching]);
    expect(await statusOf(runtime)).toBe("cancelled");
  });
});
