import { once } from "node:events";
import { createServer } from "node:http";
import { createRuntime, memoryStore } from "ag-ui-actors";
import { chatAgent } from "ag-ui-actors/ai-sdk";
import { consoleFetchHandler, consoleHandler } from "ag-ui-actors/inspect";
import { scriptedModel } from "ag-ui-actors/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";

const basePath = "/console";

const mounts = {
  async node(runtime) {
    const handler = consoleHandler(runtime, { basePath, scope: ({ headers }) => headers.user });
    const server = createServer((request, response) =>
      handler(request, response, () => response.writeHead(404).end()),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close().closeAllConnections());
    return (path, init) => fetch(`http://127.0.0.1:${server.address().port}${path}`, init);
  },
  async fetch(runtime) {
    const handler = consoleFetchHandler(runtime, {
      basePath,
      scope: ({ headers }) => headers.get("user"),
    });
    return (path, init) => handler(new Request(`http://localhost${path}`, init));
  },
};

describe.each(Object.keys(mounts))("the console on %s", (kind) => {
  /** One thread waits for an approval, and one is stuck in a tool. */
  async function setUp() {
    const hang = vi.fn(() => new Promise(() => {}));
    const inputSchema = z.object({});
    const agent = chatAgent({
      model: scriptedModel([{ tool: "pay" }, { tool: "hang" }]),
      tools: {
        pay: { inputSchema, needsApproval: true, execute() {} },
        hang: { inputSchema, execute: hang },
      },
    });
    const runtime = createRuntime({
      store: memoryStore(),
      agent,
      logger: { warn() {}, error() {} },
    });
    onTestFinished(() => runtime.close({ drainMs: 0 }));
    const start = (threadId) =>
      runtime.run({ threadId, runId: "r", messages: [] }, { scope: "owner" });
    await (
      await start("a/b c")
    ).outcome;
    await start("stuck");
    await vi.waitFor(() => expect(hang).toHaveBeenCalled());

    const send = await mounts[kind](runtime);
    const as =
      (user) =>
      (path, init = {}) =>
        send(basePath + path, { ...init, headers: { user, ...init.headers } });
    const json = async (path, user = "owner") => (await as(user)(path)).json();
    return { as, json };
  }

  test("serves a page that may load nothing and run only its own script", async () => {
    const { as } = await setUp();
    for (const path of ["", "/"]) {
      const page = await as("owner")(path);
      const policy = page.headers.get("content-security-policy");
      expect(policy).toMatch(/^default-src 'none'; script-src 'sha256-[^' ]+'; style-src 'sha256-/);
      expect(policy).toContain("frame-ancestors 'none'");
      expect(await page.text()).toMatch(/^<!doctype html>/);
    }
  });

  test("lists threads, runs and approvals, and cancels a run, whose call is then unknown", async () => {
    const { as, json } = await setUp();
    expect((await json("/threads")).threads).toHaveLength(2);
    expect((await json("/threads/a%2Fb%20c/runs")).runs).toMatchObject([{ status: "interrupted" }]);
    expect((await json("/interrupts")).interrupts).toMatchObject([{ threadId: "a/b c" }]);

    const events = await as("owner")("/threads/stuck/runs/r/events");
    await as("owner")("/threads/stuck/runs/r/cancel", { method: "POST" });
    expect(await events.text()).toMatch(/TOOL_CALL_START.*"cancelled"/s);
    expect((await json("/unknown-calls")).calls).toMatchObject([{ name: "hang" }]);
    expect(await json("/unknown-calls", "other")).toEqual({ calls: [] });
  });

  test("shows nothing without a scope, and nothing of another's", async () => {
    const { as, json } = await setUp();
    const run = "/threads/stuck/runs/r";
    for (const path of [
      "",
      "/threads",
      "/threads/stuck/runs",
      "/interrupts",
      "/unknown-calls",
      run,
    ]) {
      expect((await as("")(path)).status).toBe(401);
    }
    expect(await json("/threads/stuck/runs", "other")).toEqual({ runs: [] });
    expect(await json("/interrupts", "other")).toEqual({ interrupts: [] });
    expect((await as("other")(`${run}/events`)).status).toBe(404);
    expect((await as("other")(`${run}/cancel`, { method: "POST" })).status).toBe(404);
  });

  test("cannot start a run, delete a thread, or cancel for another site", async () => {
    const { as, json } = await setUp();
    const body = JSON.stringify({ threadId: "stuck", runId: "new", messages: [] });
    const post = { method: "POST", body, headers: { "Content-Type": "application/json" } };
    expect((await as("owner")("", post)).status).toBe(405);
    expect((await as("owner")("/threads/stuck", { method: "DELETE" })).status).toBe(404);
    const forged = { method: "POST", headers: { Origin: "https://elsewhere.example" } };
    expect((await as("owner")("/threads/stuck/runs/r/cancel", forged)).status).toBe(403);
    expect((await json("/threads/stuck/runs")).runs).toMatchObject([{ status: "started" }]);
  });
});
