import { createStore } from "@xstate/store";
import { checkStream } from "ag-ui-actors/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { gate, never, ofType, user } from "../support/app.js";
import { contents, site } from "./network.js";

const thread = { scope: "ann", threadId: "t" };
const until = (read) => expect.poll(read, { timeout: 5000, interval: 5 });

describe.each(["sse", "websocket"])("over %s", (transport) => {
  /** An agent that answers in capitals, counts in the state, and waits where a message says so. */
  async function open() {
    const sent: any[] = [];
    const release = gate();
    async function agent({ input, clientInput, text, shareState }) {
      sent.push(clientInput);
      const asked = input.messages.at(-1).content;
      shareState(createStore({ context: { ...input.state, turns: sent.length }, on: {} }));
      text(asked.toUpperCase());
      if (asked === "hang") await never;
      if (asked === "wait") await release.then(() => text("!"));
    }
    const app = await site(transport, { agent });
    function tab(config = {}) {
      const opened = app.tab({ initialMessages: [], ...config });
      const { agent } = opened;
      onTestFinished(() => agent.detachActiveRun());
      const say = (text) => (agent.addMessage(user(text)), agent.runAgent());
      return { ...opened, say, shows: () => contents(agent).join(" ") };
    }
    const job = (text, id?) =>
      app.runtime.run(
        { threadId: "t", runId: crypto.randomUUID(), messages: [user(text, id)] },
        { scope: "ann" },
      );
    const stored = async () => (await app.runtime.getMessages(thread)).messages;
    return { ...app, tab, job, sent, stored, release };
  }

  test("only new messages are sent, and the state only when the app has changed it", async () => {
    const app = await open();
    const { agent, say, events } = app.tab({ initialState: { doc: "long" } });
    await say("a");
    await say("b");
    agent.setState({});
    await say("c");
    expect(app.sent.map(({ messages, state }) => [contents({ messages }), state])).toEqual([
      [["a"], { doc: "long" }],
      [["b"], {}],
      [["c"], {}],
    ]);
    expect([agent.state, ofType(events, "MESSAGES_SNAPSHOT")]).toEqual([{ turns: 3 }, []]);
  });

  test("forwardedProps reach the agent as they were given", async () => {
    const given: unknown[] = [];
    const { agent } = (
      await site(transport, { agent: (run) => void given.push(run.input.forwardedProps) })
    ).tab();
    for (const forwardedProps of [{ a: 1 }, [1], "text"]) await agent.runAgent({ forwardedProps });
    expect(given).toEqual([{ a: 1 }, [1], "text"]);
  });

  test("cutting messages off the end branches, and a branch can be returned to", async () => {
    const app = await open();
    const { agent, say, shows } = app.tab();
    for (const text of ["a", "b"]) await say(text);
    const first = agent.messages;
    agent.setMessages(first.slice(0, 2));
    await say("c");
    expect([shows(), await app.stored()]).toEqual(["a A c C", agent.messages]);
    agent.setMessages(first);
    await say("d");
    expect([shows(), await app.stored()]).toEqual(["a A b B d D", agent.messages]);
    agent.setMessages(agent.messages.slice(0, 3));
    await agent.runAgent();
    expect([shows(), await app.stored()]).toEqual(["a A b B", agent.messages]);
  });

  test("dropping old messages, in the app or in a middleware, takes nothing from the thread", async () => {
    const app = await open();
    const { agent, say } = app.tab();
    for (const text of ["a", "b"]) await say(text);
    agent.setMessages(agent.messages.slice(-2));
    await say("c");
    agent.use((input, next) => next.run({ ...input, messages: input.messages.slice(-1) }));
    await say("d");
    expect(contents({ messages: await app.stored() }).join(" ")).toBe("a A b B c C d D");
  });

  test("a tab that is behind ends up with the thread, wherever its connection is cut", async () => {
    const app = await open();
    const { agent, say, events } = app.tab();
    let cuts = 0;
    for (let bytes = 0; ; bytes += 150, cuts++) {
      await app.runtime.deleteScope("ann");
      await say("a");
      await (
        await app.job("b")
      ).outcome;
      events.length = 0;
      app.network.cutAfter = bytes;
      await say("c");
      checkStream(events);
      expect([agent.messages, agent.state]).toEqual([
        await app.stored(),
        { turns: app.sent.length },
      ]);
      expect(agent.messages).toHaveLength(6);
      if (app.network.cutAfter !== Infinity) break;
    }
    expect(cuts).toBeGreaterThan(8);
  });

  test("a following tab shows jobs, other tabs and their branches, over one connection", async () => {
    const app = await open();
    const { agent, shows } = app.tab({ follow: true });
    await agent.connectAgent();
    await app.job("a", "first");
    await until(shows).toBe("a A");
    await app.job("b");
    await until(shows).toBe("a A b B");
    await app.job("edited", "first");
    await until(() => agent.messages.at(-1).content).toBe("EDITED");
    await until(() => agent.connection.getSnapshot().context.status).toBe("following");
    expect([agent.messages, agent.state, agent.isRunning]).toEqual([
      await app.stored(),
      { turns: 3 },
      false,
    ]);
    expect(app.network.connections).toBe(1);

    await app.runtime.deleteThread(thread);
    await until(shows).toBe("");
    await app.job("c");
    await until(shows).toBe("c C");
  });

  test("its own runs are shown once, also when they cut another's short", async () => {
    const app = await open();
    const { agent, say, shows } = app.tab({ follow: true });
    await say("a");
    await app.job("hang");
    await until(shows).toBe("a A hang HANG");
    await say("b");
    await app.job("c");
    await until(shows).toBe("a A hang HANG b B c C");
    expect(agent.messages).toEqual(await app.stored());
  });

  test("it keeps a message that the app has yet to send, and can stop a run that it follows", async () => {
    const app = await open();
    const { agent, shows } = app.tab({ follow: true });
    await agent.connectAgent();
    await app.job("wait");
    await until(shows).toBe("wait WAIT");
    agent.addMessage(user("hang"));
    app.release.open();
    await until(() => [shows(), agent.isRunning]).toEqual(["wait WAIT! hang", false]);

    const { outcome } = await app.job("hang");
    await until(shows).toBe("wait WAIT! hang HANG hang");
    agent.abortRun();
    expect((await outcome).status).toBe("cancelled");
  });

  test("it misses nothing across an outage longer than a run would wait, and stops when told", async () => {
    const app = await open();
    const { agent, say, shows } = app.tab({ follow: true, maxRetries: 1, maxRetryDelayMs: 10 });
    await say("a");
    await app.job("wait");
    await until(shows).toBe("a A wait WAIT");
    app.network.isDown = true;
    app.network.cut();
    app.release.open();
    await until(() => agent.connection.getSnapshot().context.retries).toBeGreaterThan(3);
    await (
      await app.job("b")
    ).outcome;
    app.network.isDown = false;
    await until(shows).toBe("a A wait WAIT! b B");

    await agent.detachActiveRun();
    const other = app.tab({ follow: true });
    await other.say("c");
    expect([shows(), agent.connection.getSnapshot().context.status]).toEqual([
      "a A wait WAIT! b B",
      "idle",
    ]);
  });

  test("an app that keeps its own list does not cut the runs that it never took in", async () => {
    const app = await open();
    const { agent, say, shows } = app.tab({ follow: true });
    await say("a");
    const own = agent.messages;
    await app.job("b");
    await until(shows).toBe("a A b B");
    agent.messages = [...own, user("c")];
    await agent.runAgent();
    expect([shows(), agent.messages]).toEqual(["a A b B c C", await app.stored()]);
  });
});
