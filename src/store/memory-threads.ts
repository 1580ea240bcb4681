import type { RunStatus } from "../../schema/documents.js";
import type { RunTexts, ThreadDetails, ThreadId, ThreadRef } from "./store.js";

/** A record as JSON text, beside the members that queries and conditions read. */
export interface HeldRun {
  thread: HeldThread;
  key: string;
  runId: string;
  digest: string;
  owner: string;
  createdAt: number;
  leaseMs: number;
  renewedAt: number;
  state: RunState;
  texts: RunTexts;
  /** Ordered by `last`. */
  journal: { first: number; last: number; events: string }[];
}

/** The part of a run that `save` replaces. */
export interface RunState {
  text: string;
  revision: number;
  writeId: string;
  status: RunStatus;
  live: boolean;
  updatedAt: number;
  awaitingUntil: number;
  interruptIds: string[];
}

export interface HeldCall {
  text: string;
  stage: number;
  updatedAt: number;
}

export interface HeldThread extends ThreadRef {
  /** Turn 1 first. */
  runs: HeldRun[];
  byRunId: Map<string, HeldRun>;
  calls: Map<string, HeldCall> | undefined;
  details: ThreadDetails | undefined;
  liveRuns: number;
  bytes: number;
  /** Where `EvictionOrder` has it. */
  place: "none" | "queued" | "parked";
  older: HeldThread | undefined;
  newer: HeldThread | undefined;
}

export const latestOf = (thread: HeldThread): HeldRun => thread.runs.at(-1)!;

const awaitingUntil = (thread: HeldThread): number => latestOf(thread).state.awaitingUntil;

/** Threads without a live run, least recently used first. */
class EvictionOrder {
  #oldest: HeldThread | undefined;
  #newest: HeldThread | undefined;
  /** Threads whose turn came while they awaited an answer, earliest expiry first. */
  readonly #parked: HeldThread[] = [];

  add(thread: HeldThread): void {
    thread.place = "queued";
    thread.older = this.#newest;
    if (this.#newest) this.#newest.newer = thread;
    else this.#oldest = thread;
    this.#newest = thread;
  }

  remove(thread: HeldThread): void {
    if (thread.place === "parked") this.#parked.splice(this.#parked.indexOf(thread), 1);
    if (thread.place === "queued") {
      if (thread.older) thread.older.newer = thread.newer;
      else this.#oldest = thread.newer;
      if (thread.newer) thread.newer.older = thread.older;
      else this.#newest = thread.older;
      thread.older = thread.newer = undefined;
    }
    thread.place = "none";
  }

  next(now: number): HeldThread | undefined {
    const [parked] = this.#parked;
    if (parked && awaitingUntil(parked) <= now) return parked;
    while (this.#oldest && awaitingUntil(this.#oldest) > now) this.#park(this.#oldest);
    return this.#oldest;
  }

  #park(thread: HeldThread): void {
    this.remove(thread);
    thread.place = "parked";
    const until = awaitingUntil(thread);
    const before = this.#parked.findLastIndex((other) => awaitingUntil(other) <= until);
    this.#parked.splice(before + 1, 0, thread);
  }
}

/** Every thread of a memory store, with what they weigh and which of them goes first. */
export class Threads {
  readonly #runsByKey = new Map<string, HeldRun>();
  readonly live = new Set<HeldRun>();
  readonly cancelReasons = new Map<HeldRun, string>();
  readonly #scopes = new Map<string, Map<string, HeldThread>>();
  readonly #order = new EvictionOrder();
  #bytes = 0;

  get({ scope, threadId }: ThreadId): HeldThread | undefined {
    return this.#scopes.get(scope)?.get(threadId);
  }

  inEpoch(ref: ThreadRef): HeldThread | undefined {
    const thread = this.get(ref);
    return thread?.epoch === ref.epoch ? thread : undefined;
  }

  run(ref: ThreadId, key: string): HeldRun | undefined {
    const run = this.#runsByKey.get(key);
    return run?.thread.scope === ref.scope && run.thread.threadId === ref.threadId
      ? run
      : undefined;
  }

  inScope(scope: string): HeldThread[] {
    return [...(this.#scopes.get(scope)?.values() ?? [])];
  }

  *all(): Generator<HeldThread> {
    for (const threads of this.#scopes.values()) yield* threads.values();
  }

  create({ scope, threadId, epoch }: ThreadRef): HeldThread {
    const thread: HeldThread = {
      scope,
      threadId,
      epoch,
      runs: [],
      byRunId: new Map(),
      calls: undefined,
      details: undefined,
      liveRuns: 0,
      bytes: 0,
      place: "none",
      older: undefined,
      newer: undefined,
    };
    const threads = this.#scopes.get(scope) ?? new Map<string, HeldThread>();
    this.#scopes.set(scope, threads.set(threadId, thread));
    return thread;
  }

  addRun(run: HeldRun): void {
    const { thread } = run;
    thread.runs.push(run);
    thread.byRunId.set(run.runId, run);
    this.#runsByKey.set(run.key, run);
    if (run.state.live) {
      this.live.add(run);
      thread.liveRuns++;
    }
    this.touch(thread);
  }

  endRun(run: HeldRun): void {
    this.live.delete(run);
    this.cancelReasons.delete(run);
    run.thread.liveRuns--;
    this.touch(run.thread);
  }

  touch(thread: HeldThread): void {
    this.#order.remove(thread);
    if (thread.liveRuns === 0) this.#order.add(thread);
  }

  grow(thread: HeldThread, bytes: number): void {
    thread.bytes += bytes;
    this.#bytes += bytes;
  }

  /** Evicts threads other than `keep` until the rest weigh at most `bytes`. False if they cannot. */
  shrinkTo(bytes: number, now: number, keep: HeldThread | undefined): boolean {
    if ((keep?.bytes ?? 0) > bytes) return false;
    if (keep) this.#order.remove(keep);
    while (this.#bytes > bytes) {
      const thread = this.#order.next(now);
      if (!thread) break;
      this.delete(thread);
    }
    if (keep) this.touch(keep);
    return this.#bytes <= bytes;
  }

  delete(thread: HeldThread): void {
    this.#order.remove(thread);
    this.#bytes -= thread.bytes;
    for (const run of thread.runs) {
      this.#runsByKey.delete(run.key);
      this.live.delete(run);
      this.cancelReasons.delete(run);
    }
    const threads = this.#scopes.get(thread.scope)!;
    threads.delete(thread.threadId);
    if (threads.size === 0) this.#scopes.delete(thread.scope);
  }
}
