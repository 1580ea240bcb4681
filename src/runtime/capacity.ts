import { InputError, RefusalError } from "../errors.js";
import type { Limits } from "../input/limits.js";

/**
 * A scope may hold this much of what the other scopes leave, so some room is always left. A request
 * that adds no run, being a replay or taking a run's place, may go further.
 */
const SHARE = 0.75;
const WIDER_SHARE = 0.9;

/** A thread is in memory three times while it is read, so it may have this many characters for each byte. */
const THREAD_SHARE = 1 / 5;

/** For a thread's stored text, its messages and the events that restate them. */
const VIEWED_CHAR_BYTES = 6;

/** A connection buffers as much in any case, and a cancel has to get through when all is full. */
const UNCOUNTED_BYTES = 64 * 1024;

interface Usage {
  bytes: number;
  runs: number;
  /** How many of those runs each thread has. */
  threads: Map<string, number>;
}

const scopeIsFull = (message: string) => new RefusalError("too_many_requests", message);
const overloaded = () => new RefusalError("overloaded", "This server is full. Try again shortly.");

/** What each scope's requests hold of a runtime: bytes of memory, and places for live runs. */
export class Capacity {
  readonly #limits: Limits;
  readonly #scopes = new Map<string, Usage>();
  #bytes = 0;
  #runs = 0;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  /** Why a request that holds some bytes may not hold `wanted` instead, if it may not. */
  refusalOfBytes(scope: string, held: number, wanted: number, addsRun: boolean) {
    const { heldBytes } = this.#limits;
    const share = addsRun ? SHARE : WIDER_SHARE;
    const own = this.#scopes.get(scope)?.bytes ?? 0;
    const room = share * (heldBytes - (this.#bytes - own));
    if (own - held + wanted <= room) return undefined;
    if (wanted <= room) return scopeIsFull("Too much is in progress for you. Try again shortly.");
    if (wanted <= share * heldBytes) return overloaded();
    const message = "The request and its thread need more memory than this server has for one.";
    return new InputError("input_too_large", message);
  }

  /** Why a thread may not take a turn that starts from this many stored characters, if it may not. */
  refusalOfThread(chars: number) {
    if (chars <= THREAD_SHARE * this.#limits.heldBytes) return undefined;
    return new InputError("input_too_large", "This thread is too long for this server's memory.");
  }

  /** Why a scope may not have one more live run, if it may not. */
  refusalOfRun(scope: string) {
    const { liveRuns, liveRunsPerScope } = this.#limits;
    if ((this.#scopes.get(scope)?.runs ?? 0) >= liveRunsPerScope) {
      return scopeIsFull(`You have ${liveRunsPerScope} live runs. Try again when one has ended.`);
    }
    return this.#runs >= liveRuns ? overloaded() : undefined;
  }

  /** Counts a thread that is read for viewers. Whatever was stored can be read, once there is room. */
  reserveThread(scope: string, chars: number): () => void {
    const bytes =
      Math.min(VIEWED_CHAR_BYTES * chars, Math.floor(this.#limits.heldBytes / 2)) - UNCOUNTED_BYTES;
    if (bytes <= 0) return () => {};
    const refusal = this.refusalOfBytes(scope, 0, bytes, false);
    if (refusal) throw refusal;
    this.countBytes(scope, bytes);
    return () => this.countBytes(scope, -bytes);
  }

  hasRun(scope: string, threadId: string): boolean {
    return this.#scopes.get(scope)?.threads.has(threadId) === true;
  }

  countBytes(scope: string, change: number): void {
    const usage = this.#usageOf(scope);
    usage.bytes += change;
    this.#bytes += change;
    this.#forgetIfIdle(scope, usage);
  }

  countRun(scope: string, threadId: string, change: 1 | -1): void {
    const usage = this.#usageOf(scope);
    const onThread = (usage.threads.get(threadId) ?? 0) + change;
    if (onThread === 0) usage.threads.delete(threadId);
    else usage.threads.set(threadId, onThread);
    usage.runs += change;
    this.#runs += change;
    this.#forgetIfIdle(scope, usage);
  }

  #usageOf(scope: string): Usage {
    let usage = this.#scopes.get(scope);
    if (!usage) this.#scopes.set(scope, (usage = { bytes: 0, runs: 0, threads: new Map() }));
    return usage;
  }

  #forgetIfIdle(scope: string, { bytes, runs }: Usage): void {
    if (bytes === 0 && runs === 0) this.#scopes.delete(scope);
  }
}

/** Room for what a transport has received and has yet to hand to the runtime. */
export interface Reservation {
  /** Throws a `RefusalError`, and stays as it was, if there is no room for that many bytes. */
  resize(bytes: number): void;
}

export function reserve(capacity: Capacity, scope: string): Reservation {
  let held = 0;
  return {
    resize(bytes) {
      const wanted = Math.max(0, bytes - UNCOUNTED_BYTES);
      if (wanted === held) return;
      const refusal = wanted > held && capacity.refusalOfBytes(scope, held, wanted, true);
      if (refusal) throw refusal;
      capacity.countBytes(scope, wanted - held);
      held = wanted;
    },
  };
}
