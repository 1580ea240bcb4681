import { memoryStore, PersistenceError, RunError } from "ag-ui-actors";
import { checkStream } from "ag-ui-actors/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import {
  collect,
  gate,
  never,
  serve,
  testClock,
  testRuntime,
  textOf,
  typesOf,
  user,
} from "../support/app.js";

const input = { threadId: "t", runId: "r", protocolVersion: "1.0", messages: [user("Hi")] };
const ids = { scope: "ada", threadId: "t", runId: "r" };

test("the terminal event waits for the stored outcome", async () => {
  const store = memoryStore();
  const [saving, saved] = [gate(), gate()];
  const save = async (record, output) => {
    saving.open();
    await saved;
    return store.save(record, output);
  };
  const { runtime } = testRuntime({ store: { ...store, save }, agent: (run) => run.text("Hi") });
  const events: any[] = [];
  const reading = (await runtime.run(input, { scope: "ada" })).pipe(
    (batch) => void events.push(...batch.events.map((json) => JSON.parse(json))),
  );

  await saving;
  await expect.poll(() => events.at(-1)?.type).toBe("STEP_FINISHED");
  saved.open();
  await reading;
  checkStream(events);
});

test("a store that cannot take the outcome gives no guessed one", async () => {
  const store = memoryStore();
  let down = true;
  const save = (record, output) =>
    down ? Promise.reject(new Error("password=hunter2")) : store.save(record, output);
  const { runtime } = testRuntime({
    store: { ...store, save },
    leaseMs: 200,
    agent: (run) => run.text("Hi"),
  });
  const stream = await runtime.run(input, { scope: "ada" });
  const reading = collect(stream);
  const error = await stream.outcome.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(PersistenceError);
  expect(JSON.stringify(error)).not.toContain("hunter2");

  down = false;
  const events = await reading;
  checkStream(events);
  expect(events.at(-1)).toMatchObject({ type: "RUN_ERROR", code: "worker_lost" });
});

test("a write that is never answered is made again", async () => {
  const store = memoryStore();
  let saves = 0;
  const save = (record, output) => (++saves === 1 ? never : store.save(record, output));
  const { runtime } = testRuntime({ store: { ...store, save }, leaseMs: 100, agent() {} });
  expect((await collect(runtime.run(input, { scope: "ada" }))).at(-1).type).toBe("RUN_FINISHED");
  expect(saves).toBe(2);
});

test("a failure's text reaches the logger, and neither the wire nor the record", async () => {
  const app = await serve({ agent: () => Promise.reject(new Error("key sk-123")) });
  const events = await app.run({});
  const record = await app.runtime.getRun(app.thread);
  expect(events.at(-1)).toEqual({ type: "RUN_ERROR", ...record.failure });
  expect(record.failure!.code).toBe("internal_error");
  expect(JSON.stringify([events, record])).not.toContain("sk-123");
  expect(app.logs).toMatchObject([{ level: "error", err: { message: "key sk-123" } }]);
});

test("the default logger names a failure without quoting it", async () => {
  const printed = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => printed.mockRestore());
  const cause = Object.assign(new TypeError("prompt\n    at secret"), {
    statusCode: 401,
    body: "secret",
  });
  const agent = () => Promise.reject(new RunError("provider_unauthorized", { cause }));
  const { runtime } = testRuntime({ agent, logger: undefined });
  await (
    await runtime.run(input, { scope: "ada" })
  ).outcome;

  const text = printed.mock.calls
    .flat()
    .map((part) => JSON.stringify(part))
    .join();
  expect(text).toMatch(/provider_unauthorized.*TypeError \(status 401\).*endings\.test/);
  expect(text).not.toMatch(/secret|prompt/);
});

test("a run that outlasts its timeout is aborted and ends as cancelled", async () => {
  const clock = testClock();
  const started = gate();
  const { runtime } = testRuntime({
    clock,
    agent: (run) => (run.text("Hm"), started.open(run.signal), never),
  });
  const stream = await runtime.run(input, { scope: "ada", runTimeoutMs: 5000 });
  const signal: any = await started;
  clock.advance(4999);
  expect(signal.aborted).toBe(false);
  clock.advance(1);
  expect(signal.aborted).toBe(true);
  checkStream(await collect(stream));
  expect(await stream.outcome).toMatchObject({ status: "cancelled", reason: "timeout" });
});

test.for([
  ["detach", "succeeded"],
  ["cancel", "cancelled"],
])(
  "with onDisconnect %s, a run whose requester leaves ends as %s",
  async ([onDisconnect, status]) => {
    const left = gate();
    const { runtime } = testRuntime({
      onDisconnect,
      agent: async (run) => (run.text("One"), await left, run.text("Two")),
    });
    const stream = await runtime.run(input, { scope: "ada" });
    for await (const event of stream) if (event.type === "TEXT_MESSAGE_CONTENT") break;
    left.open();
    expect((await stream.outcome).status).toBe(status);
    const events = await collect(runtime.attach(ids));
    checkStream(events);
    expect(textOf(events)).toBe(status === "succeeded" ? "OneTwo" : "One");
  },
);

test("once a stop has been awaited, the next message is accepted at once", async () => {
  const app = await serve({
    onBusyThread: "reject",
    agent: (run) => (run.input.runId === "r" ? never : run.text("Yes")),
  });
  const stream = await app.runtime.run(
    { ...input, threadId: app.thread.threadId },
    { scope: "ada" },
  );
  expect(await app.runtime.cancel(app.thread)).toMatchObject({
    status: "cancelled",
    reason: "requested",
  });
  expect(textOf(await app.run({}))).toBe("Yes");
  checkStream(await collect(stream));
});

test("a client without a protocol version sees a cancellation as an error", async () => {
  const app = await serve({ agent: (run) => run.cancel("enough") });
  const events = await app.run({ protocolVersion: undefined });
  expect(events.at(-1)).toMatchObject({ type: "RUN_ERROR", code: "run_cancelled" });
  expect(app.logs).toMatchObject([{ level: "warn", message: expect.stringContaining("older") }]);
});

test("close waits for runs that finish, fails the rest, and refuses new ones", async () => {
  const release = gate();
  const { runtime } = testRuntime({
    agent: (run) => (run.input.threadId === "t" ? release : never),
  });
  const quick = await runtime.run(input, { scope: "ada" });
  const stuck = await runtime.run({ ...input, threadId: "stuck" }, { scope: "ada" });
  const closed = runtime.close({ drainMs: 100 });
  await expect(runtime.run({ ...input, threadId: "new" }, { scope: "ada" })).rejects.toMatchObject({
    code: "shutting_down",
    status: 503,
  });
  release.open();
  await closed;
  expect((await quick.outcome).status).toBe("succeeded");
  expect((await stuck.outcome).failure!.code).toBe("server_shutdown");
});

test("close can wait without a deadline, and refuses one that is no number", async () => {
  const { runtime } = testRuntime({
    agent: () => new Promise((resolve) => setTimeout(resolve, 30)),
  });
  const stream = await runtime.run(input, { scope: "ada" });
  await expect(runtime.close({ drainMs: NaN })).rejects.toThrow("drainMs");
  await runtime.close({ drainMs: Infinity });
  expect((await stream.outcome).status).toBe("succeeded");
});

test("recover fails a live run by hand, and its owner stops", async () => {
  const store = memoryStore();
  const started = gate();
  const owner = testRuntime({
    store,
    leaseMs: 300,
    agent: (run) => (started.open(run.signal), never),
  }).runtime;
  const other = testRuntime({ store }).runtime;
  const stream = await owner.run(input, { scope: "ada" });
  expect(await other.recover(ids)).toMatchObject({
    status: "failed",
    failure: { code: "worker_lost" },
  });
  expect(typesOf(await collect(stream))).toEqual(["RUN_STARTED", "RUN_ERROR"]);
  expect(((await started) as AbortSignal).aborted).toBe(true);
  await expect(other.recover(ids)).rejects.toMatchObject({ code: "run_conflict" });
});

test("a run's events can be written as SSE to any sink, once", async () => {
  const { runtime } = testRuntime({ agent: (run) => run.result({ total: 3 }) });
  const stream = await runtime.run(input, { scope: "ada" });
  let text = "";
  await stream.writeSse((chunk) => (text += chunk));
  expect(text).toMatch(
    /^id: 1\ndata: \{"type":"RUN_STARTED".*\n\nid: 2\ndata: .*"result":\{"total":3\}\}\n\n$/,
  );
  await expect(collect(stream)).rejects.toThrow("read once");
});

test("an event past the size limit fails the run with a code that says so", async () => {
  const app = await serve({
    limits: { valueBytes: 5000 },
    agent: (run) => (run.text("€".repeat(2000)), run.cancel("late")),
  });
  expect((await app.run({})).at(-1)).toMatchObject({ type: "RUN_ERROR", code: "value_too_large" });
});
