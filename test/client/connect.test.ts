import { checkStream } from "ag-ui-actors/testing";
import { describe, expect, test } from "vitest";
import { pausing, until } from "../transport/server.js";
import { textOf } from "../transport/wire.js";
import { contents, site } from "./network.js";

describe.each(["sse", "websocket"])("over %s", (transport) => {
  test("an unknown thread is an empty one", async () => {
    const { agent, statuses } = (await site(transport)).tab({ initialMessages: [] });
    await agent.connectAgent();
    expect(agent.messages).toEqual([]);
    expect(statuses).toEqual(["connecting", "idle"]);
  });

  test("a reload cut anywhere shows the thread once", async () => {
    const { tab, network } = await site(transport);
    const first = tab();
    await first.agent.runAgent();
    let cuts = 0;
    for (let bytes = 0; ; bytes += 37, cuts++) {
      const { agent, events } = tab({ initialMessages: [] });
      network.cutAfter = bytes;
      await agent.connectAgent();
      checkStream(events);
      expect(agent.messages).toEqual(first.agent.messages);
      if (network.cutAfter !== Infinity) break;
    }
    expect(cuts).toBeGreaterThan(10);
  });

  test("a reload joins the live run, and resumes it after a cut", async () => {
    const { agent, release } = pausing();
    const { tab, network } = await site(transport, { agent });
    const [first, second] = [tab(), tab({ initialMessages: [] })];
    const running = first.agent.runAgent({ runId: "r" });
    await until(() => expect(textOf(first.events)).toBe("Hello, "));
    const watching = second.agent.connectAgent();
    await until(() => expect(textOf(second.events)).toBe("Hello, "));
    network.cut();
    release();
    await Promise.all([running, watching]);
    checkStream(second.events, { runId: "r" });
    expect(contents(second.agent)).toEqual(["Hi", "Hello, world."]);
  });

  test("a reload shows that the latest run failed", async () => {
    const { tab } = await site(transport, { agent: () => Promise.reject(new Error("Broken")) });
    await tab().agent.runAgent();
    const { agent, events } = tab({ initialMessages: [] });
    await agent.connectAgent();
    checkStream(events);
    expect(contents(agent)).toEqual(["Hi"]);
    expect(events.at(-1)).toMatchObject({ type: "RUN_ERROR", code: "internal_error" });
  });
});
