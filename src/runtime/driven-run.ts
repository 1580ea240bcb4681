import type { RunRecord } from "../../schema/documents.js";
import type { Agent } from "../agent/agent.js";
import type { Settings } from "../agent/settings.js";
import type { Feed } from "../delivery/feed.js";
import { startedWithInput, terminalEvent } from "../delivery/lifecycle-events.js";
import { LiveRun } from "../run/live-run.js";
import { outcomeAttributes } from "../telemetry/telemetry.js";
import type { RunRequest, RunStart } from "../thread/run-start.js";
import type { Instance, OwnedRun } from "./instance.js";
import { lostRun, OwnerLease } from "./owner-lease.js";

/** A live run with its lease, as the runtime that owns it handles it. */
export class DrivenRun implements OwnedRun {
  readonly ended: Promise<RunRecord | Error>;
  readonly #instance: Instance;
  readonly #lease: OwnerLease;
  readonly #run: LiveRun;

  constructor(instance: Instance, settings: Settings, start: RunStart) {
    const { limits, inspect, meters } = instance;
    const startedAt = performance.now();
    const onFirstToken = () => meters.firstToken.record((performance.now() - startedAt) / 1000);
    this.#instance = instance;
    this.#lease = new OwnerLease(instance, settings, start.record, this);
    this.#run = new LiveRun({ start, lease: this.#lease, settings, limits, inspect, onFirstToken });
    this.ended = this.#run.ended.then((ended) => this.#finish(ended));
  }

  get record(): RunRecord {
    return this.#lease.record;
  }

  get feed(): Feed {
    return this.#lease.feed;
  }

  drive(agent: Agent, request: RunRequest): void {
    const { record } = this;
    const { threadId, runId } = record;
    this.#instance.live.set(record.key, this);
    this.#instance.meters.live.add(1);
    this.#lease.append(
      startedWithInput(record, JSON.stringify({ threadId, runId, messages: request.added })),
    );
    void this.#run.drive(agent, request);
  }

  cancel(reason: string): void {
    this.#run.cancel(reason);
  }

  fail(error: unknown): void {
    this.#run.fail(error);
  }

  abandon(error: unknown): void {
    this.#run.abandon(error);
  }

  endedElsewhere(): void {
    // A run that is storing its outcome may have ended itself. If another instance did, its save will fail.
    if (this.#run.isWorking) this.abandon(lostRun());
  }

  #finish(ended: RunRecord | Error): RunRecord | Error {
    const { live, meters } = this.#instance;
    live.delete(this.record.key);
    meters.live.add(-1);
    this.#lease.close();
    if (ended instanceof Error) {
      this.feed.abandon();
      this.#lease.logError("This process could not store more of a run", ended);
    } else {
      meters.outcomes.add(1, outcomeAttributes(ended.status, ended.snapshot.context.ending));
      this.feed.end(JSON.stringify(terminalEvent(ended)));
    }
    return ended;
  }
}
