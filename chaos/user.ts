import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Interrupt, Message, ResumeEntry, RunAgentInput } from "@ag-ui/core";
import type { Request } from "../test/cluster/support/wire.js";
import type { Cluster } from "./cluster.js";
import {
  endingOf,
  isTerminal,
  type RunHistory,
  type Stream,
  type ThreadHistory,
} from "./history.js";
import type { Random } from "./random.js";

/** A thread on which one step takes longer than this is stuck. */
const PATIENCE_MS = 120_000;
const RETRY_MS = 100;

/** Someone with an impatient finger, a second tab and a client that reconnects. */
export class User {
  readonly #cluster: Cluster;
  readonly #thread: ThreadHistory;
  /** What the user does, which a seed fixes. */
  readonly #plan: Random;
  /** Where connections go and are cut. How many there are depends on timing. */
  readonly #network: Random;
  #messages: Message[] = [];
  #signal!: AbortSignal;

  constructor(cluster: Cluster, thread: ThreadHistory, plan: Random, network: Random) {
    this.#cluster = cluster;
    this.#thread = thread;
    this.#plan = plan;
    this.#network = network;
  }

  async converse(): Promise<void> {
    for (let turn = 0; turn < 3; turn++) await this.#step(() => this.#turn());
  }

  /** Once the faults are over: has one more turn, and reads what is stored of every run. */
  audit(): Promise<void> {
    return this.#step(async () => {
      let ending;
      // A lease can still lapse, on a machine that is busy enough.
      do {
        await this.#reload();
        ending = endingOf(await this.#send(this.#say("Thanks.")));
      } while (ending === "worker_lost");
      if (ending !== "success") throw new Error(`a turn after the faults ended as ${ending}`);
      for (const run of this.#thread.runs) run.stored = await this.#follow(run.runId);
    });
  }

  async #step(work: () => Promise<void>): Promise<void> {
    if (this.#thread.stuck) return;
    setMaxListeners(0, (this.#signal = AbortSignal.timeout(PATIENCE_MS)));
    await work().catch((error: Error) => (this.#thread.stuck = error.message));
  }

  async #turn(): Promise<void> {
    const plan = this.#plan;
    const request = plan.pick(["refund", "refund", "refund", "reserve", "lookup", "chat"]);
    const [approved, clicks, stops] = [plan.chance(0.85), plan.pick([1, 1, 2]), plan.chance(0.15)];
    await this.#reload();
    await this.#send(this.#say(`Please ${request}.`));
    const [interrupt] = await this.#reload();
    if (!interrupt) return;

    if (approved) this.#thread.approved.add(interrupt.toolCallId!);
    const resume: ResumeEntry[] = [
      { interruptId: interrupt.id, status: "resolved", payload: { approved } },
    ];
    const answer = async () => {
      while (endingOf(await this.#send(this.#input({ resume }))) === "worker_lost");
    };
    await Promise.all([...Array.from({ length: clicks }, answer), stops && this.#stop()]);
  }

  #input(members: Partial<RunAgentInput>): RunAgentInput {
    const { threadId, runs } = this.#thread;
    const ids = { threadId, runId: `r${runs.length + 1}`, protocolVersion: "1.0" };
    return { ...ids, messages: this.#messages, tools: [], context: [], ...members };
  }

  #say(content: string): RunAgentInput {
    const id = `m${this.#thread.runs.length + 1}`;
    return this.#input({ messages: [...this.#messages, { id, role: "user", content }] });
  }

  #underWay(): Promise<void> {
    return Promise.race([this.#thread.nextActivity(), sleep(1000)]);
  }

  async #stop(): Promise<void> {
    await this.#underWay();
    const url = `${this.#cluster.anyUrl(this.#network)}/threads/${this.#thread.threadId}/cancel`;
    const headers = { "content-type": "application/json" };
    // A stop that is lost is not sent again.
    await fetch(url, { method: "POST", headers, signal: this.#signal }).catch(() => {});
  }

  /** Sends an input until it is taken, and reads its run to the end, at times in two tabs. */
  async #send(input: RunAgentInput): Promise<Stream> {
    const { runId, messages } = input;
    const run: RunHistory = { runId, messages, streams: [] };
    this.#thread.runs.push(run);
    for (; ; await sleep(RETRY_MS)) {
      const secondTab =
        this.#network.chance(0.3) && this.#underWay().then(() => this.#follow(runId, run));
      const [{ ids, events, refusal }] = await Promise.all([this.#read(input), secondTab]);
      if (refusal && refusal.status < 500 && !/run_active|thread_busy/.test(refusal.code)) {
        throw new Error(`${runId} was refused: ${refusal.message}`);
      }
      if (events.length === 0 && refusal?.code !== "run_active") continue;
      // An ended run's replay is not numbered, and holds none of its content.
      const stream = await this.#follow(runId, run, ids[0] ? { ids, events } : undefined);
      // If it is gone, the checker will say so.
      return stream ?? { ids, events };
    }
  }

  /** Reads a run to its end from wherever connections land. Nothing, if there is no such run. */
  async #follow(runId: string, run?: RunHistory, stream: Stream = { ids: [], events: [] }) {
    const { threadId } = this.#thread;
    run?.streams.push(stream);
    while (!isTerminal(stream.events.at(-1))) {
      const after = stream.ids.findLast((id) => id > 0);
      const { ids, events, refusal } = await this.#read({ type: "attach", threadId, runId, after });
      if (refusal?.status === 404) return undefined;
      stream.ids.push(...ids);
      stream.events.push(...events);
      if (events.length === 0) await sleep(RETRY_MS);
    }
    return stream;
  }

  /** Loads the thread as a page does, and returns its open interrupts. */
  async #reload(): Promise<Interrupt[]> {
    const { threadId, runs } = this.#thread;
    for (; runs.length > 0; await sleep(RETRY_MS)) {
      const { events, state } = await this.#read({ type: "connect", threadId });
      if (state !== "ended") continue;
      this.#thread.reloads.push(events);
      const last = events.at(-1);
      this.#messages = events.find((event) => event.type === "MESSAGES_SNAPSHOT")!.messages;
      const outcome = last?.type === "RUN_FINISHED" ? last.outcome : undefined;
      return outcome?.type === "interrupt" ? outcome.interrupts : [];
    }
    return [];
  }

  #read(request: Request) {
    const network = this.#network;
    const transport = network.pick(["sse", "websocket"] as const);
    const cutAfter = network.chance(0.15) ? network.between(1, 10) : undefined;
    return this.#cluster.read(network, request, { transport, cutAfter }, this.#signal);
  }
}
