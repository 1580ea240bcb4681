import { once } from "node:events";
import { createServer } from "node:http";
import { setImmediate as nextTurn } from "node:timers/promises";
import { createRuntime, memoryStore } from "ag-ui-actors";
import { chatAgent } from "ag-ui-actors/ai-sdk";
import { mongoStore } from "ag-ui-actors/mongodb";
import { nodeHandler } from "ag-ui-actors/node";
import { MongoClient } from "mongodb";
import { z } from "zod";
import { connect } from "../cluster/support/channel.js";

/** A string of its own in memory, at two bytes a character. */
const piece = (chars: number) => Buffer.alloc(2 * chars, "€", "utf16le").toString("utf16le");

const tools = { read: { inputSchema: z.object({}), execute: () => piece(1_000_000) } };

/** For each kind of output, a function that adds that many characters of it to a run. */
const writers = {
  text: (run) => (chars) => run.text(piece(chars)),
  arguments: (run) => (chars) => run.toolCall({ name: "note" }).write(piece(chars)),
  oneArgument(run) {
    const call = run.toolCall({ name: "note" });
    return (chars) => call.write(piece(chars));
  },
  results: (run) => () => {
    run.toolCall({ name: "read" }).write("{}");
    return run.runTools(tools);
  },
  calls: (run) => () => run.toolCall({ name: "note" }).write("{}"),
  subagents: (run) => () => run.subagent({ name: "helper", messages: [] }, (sub) => sub.text("a")),
  state: (run) => (chars) => run.emit({ type: "STATE_SNAPSHOT", snapshot: { doc: piece(chars) } }),
  custom: (run) => (chars) => run.emit({ type: "CUSTOM", name: "tick", value: piece(chars) }),
  activities: (run) => (chars, index) => {
    const drawn = { type: "ACTIVITY_SNAPSHOT", messageId: `d${index}`, activityType: "chart" };
    run.emit({ ...drawn, content: {} });
    run.emit({ ...drawn, content: { data: piece(chars) } });
  },
  emittedReasoning(run) {
    run.emit({ type: "REASONING_MESSAGE_START", messageId: "r", role: "reasoning" });
    return (chars) =>
      run.emit({ type: "REASONING_MESSAGE_CONTENT", messageId: "r", delta: piece(chars) });
  },
};

function endlessModel(type: string, chars: number) {
  async function* parts() {
    for (; ; await nextTurn()) yield { type, id: "p", delta: piece(chars) };
  }
  const doStream = async () => ({ stream: ReadableStream.from(parts()) });
  return { specificationVersion: "v3", provider: "p", modelId: "m", supportedUrls: {}, doStream };
}

let release: () => void;
const released = new Promise<void>((resolve) => (release = resolve));
const written = new Map<string, number>();
const stopped = new Set<string>();

/** `forwardedProps` say what to write: `count` pieces of `chars`, `burst` of them in each turn. */
async function agent(run) {
  const { threadId, runId, messages, forwardedProps } = run.input;
  const {
    model,
    kind,
    chars,
    count = Infinity,
    burst = 1,
    keepsPace,
    awaitsOutage,
  } = forwardedProps ?? {};
  run.signal.addEventListener("abort", () => stopped.add(threadId));
  if (awaitsOutage) await outageBegan;
  if (model) return chatAgent({ model: endlessModel(model, chars) })(run);
  if (kind) {
    const write = writers[kind](run);
    for (let index = 0; index < count && !run.signal.aborted;) {
      const writing = write(chars, index++);
      if (writing) await writing;
      written.set(threadId, index);
      if (index % burst === 0) await (keepsPace ? appended : nextTurn());
    }
  } else run.text(`${messages.length} messages`);
  if (runId !== "wait") return;
  await released;
  run.text(", released");
}

let beginOutage: () => void;
const outageBegan = new Promise<void>((resolve) => (beginOutage = resolve));
let outage: Promise<void> | undefined;
let endOutage: () => void;
let appended: Promise<unknown>;

/** A store whose every call waits for the end of an outage. */
function interruptible(store) {
  let noteAppend: () => void;
  const expectAppend = () => (appended = new Promise<void>((resolve) => (noteAppend = resolve)));
  void expectAppend();
  const entries = Object.keys(store).map((name) => [
    name,
    async (...args) => {
      await outage;
      const answer = await store[name](...args);
      if (name === "append") {
        noteAppend();
        void expectAppend();
      }
      return answer;
    },
  ]);
  return Object.fromEntries(entries);
}

const methods = {
  async start(uri, database, options) {
    const store = uri
      ? await mongoStore((await MongoClient.connect(uri)).db(database))
      : memoryStore();
    const logger = { warn() {}, error() {} };
    const runtime = createRuntime({ store: interruptible(store), agent, logger, ...options });
    const server = createServer(
      nodeHandler(runtime, { scope: ({ headers }) => headers["x-user"] }),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    return server.address().port;
  },
  release: () => release(),
  stopAnswering() {
    outage = new Promise((resolve) => (endOutage = resolve));
    beginOutage();
  },
  answerAgain: () => endOutage(),
  written: (threadId) => written.get(threadId) ?? 0,
  stopped: () => [...stopped].sort(),
};

export type ServerMethods = typeof methods;

connect(process, methods);
process.on("disconnect", () => process.exit());
