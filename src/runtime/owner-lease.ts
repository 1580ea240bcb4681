import type { RunRecord, ToolSnapshot } from "../../schema/documents.js";
import type { Settings } from "../agent/settings.js";
import { Feed } from "../delivery/feed.js";
import { JournalCursor } from "../delivery/journal.js";
import { ConflictError, RunError } from "../errors.js";
import type { Lease, Outcome } from "../run/lease.js";
import type { Share } from "./budget.js";
import type { Instance } from "./instance.js";
import { RunWriter } from "./run-writer.js";

export const lostRun = () =>
  new ConflictError("stale_record", "Another instance has ended this run.");

/** How much more a run may take while its failure is due. One that never yields is stopped by this. */
const OVERRUN_BYTES = 1024 * 1024;

interface Faults {
  /** The run holds more than it may. */
  fail(error: RunError): void;
  abandon(error: unknown): void;
}

/** The lease of a run that this process drives: it also has viewers, a journal and claims. */
export class OwnerLease extends RunWriter implements Lease {
  readonly feed: Feed;
  readonly #cursor: JournalCursor;
  readonly #output: Share;
  readonly #backlog: Share;
  #outputChars = 0;
  #overrunBytes = 0;
  /** Events that wait for calls to be saved. */
  #deferred: [json: string, stored?: string][] | undefined;
  #isEnding = false;
  #claiming: Promise<void> | undefined;
  /** A claim that has not been sent yet, which further calls can join. */
  #nextClaim: Promise<void> | undefined;

  constructor(instance: Instance, settings: Settings, record: RunRecord, faults: Faults) {
    super(instance, settings, instance.patientStore, record);
    const { output, backlog } = instance.budgets;
    this.feed = new Feed(record);
    // The run may be in the middle of an effect, so it is failed only once that is done.
    const failSoon = (code: "output_too_large" | "store_behind") => () =>
      queueMicrotask(() => faults.fail(new RunError(code)));
    this.#output = output.open(failSoon("output_too_large"));
    this.#backlog = backlog.open(failSoon("store_behind"));
    this.#cursor = new JournalCursor(this.feed, {
      onDurable: (chars) => this.isOver || backlog.add(this.#backlog, -chars),
      onFull: () => output.stop(this.#output),
      onFailure: (error) => faults.abandon(error),
    });
  }

  hold(chars: number, bytes: number): void {
    const { limits, budgets } = this.instance;
    if (this.#overrunBytes > OVERRUN_BYTES)
      throw new RunError(this.#output.isStopped ? "output_too_large" : "store_behind");
    budgets.output.add(this.#output, bytes);
    if ((this.#outputChars += chars) > limits.outputBytes) budgets.output.stop(this.#output);
    if (this.#isStopped) this.#overrunBytes += bytes;
  }

  append(json: string, stored?: string): void {
    // The first event repeats the input, which was counted when the run was admitted.
    const isCounted = this.feed.sequence > 0;
    if (isCounted) this.instance.budgets.backlog.add(this.#backlog, json.length);
    else this.#cursor.unsentChars -= json.length;
    if (this.#isStopped) this.#overrunBytes += json.length;
    if (this.#deferred) this.#deferred.push([json, stored]);
    else this.#publish(json, stored);
  }

  deferUntilCallsSaved(): void {
    if (!this.isSavingCalls || this.#deferred) return;
    this.#deferred = [];
    // Whoever saves a call gives the run up if that fails.
    this.callsSaved().then(
      () => this.#publishDeferred(),
      () => {},
    );
  }

  claim(unsettled: () => ToolSnapshot[]): Promise<void> {
    return (this.#nextClaim ??= this.#claiming = this.#storeClaims(this.#claiming, unsettled));
  }

  async end(outcome: Outcome): Promise<RunRecord> {
    this.#isEnding = true;
    await this.#claiming;
    await this.callsSaved();
    await this.#flush();
    if (this.isOver) throw lostRun();
    return this.saveOutcome(outcome, this.feed.sequence);
  }

  release(): void {
    this.isOver = true;
    this.#deferred = undefined;
    this.eraseIfDeleted(this.#cursor.durable);
  }

  /** Gives back the run's shares of the runtime's budgets. */
  close(): void {
    this.instance.budgets.output.close(this.#output);
    this.instance.budgets.backlog.close(this.#backlog);
  }

  get #isStopped(): boolean {
    return this.#output.isStopped || this.#backlog.isStopped;
  }

  async #storeClaims(
    previous: Promise<void> | undefined,
    unsettled: () => ToolSnapshot[],
  ): Promise<void> {
    const { leaseMs, patientStore } = this.instance;
    await previous;
    // A call leaves the record only once its result is durable.
    while (this.isSavingCalls) await this.callsSaved();
    this.#nextClaim = undefined;
    if (this.isOver) throw lostRun();

    let askedAt = performance.now();
    // After a crash, the journal is what puts the call and its arguments in the history.
    await Promise.all([this.save({ calls: unsettled(), usedTools: true }), this.#flush()]);
    // A process that was paused while the answer was on its way may have lost the run since.
    while (performance.now() - askedAt > leaseMs / 2 && !this.isOver && !this.#isEnding) {
      askedAt = performance.now();
      if ((await patientStore.renew([this.record])).length > 0) throw lostRun();
    }
    if (this.isOver) throw lostRun();
  }

  #flush(): Promise<unknown> | undefined {
    this.#publishDeferred();
    return this.instance.journal.flush(this.#cursor);
  }

  #publishDeferred(): void {
    const deferred = this.#deferred ?? [];
    this.#deferred = undefined;
    for (const [json, stored] of deferred) this.#publish(json, stored);
  }

  #publish(json: string, stored: string | undefined): void {
    const { feed } = this;
    const cursor = this.#cursor;
    if (cursor.sent === feed.sequence) this.instance.journal.schedule(cursor);
    feed.push(json);
    cursor.unsentChars += json.length;
    if (stored) cursor.storedForms.set(feed.sequence, stored);
  }
}
