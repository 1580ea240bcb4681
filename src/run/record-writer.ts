import { randomUUID } from "node:crypto";
import { aggregateTokenUsage } from "@ag-ui/core";
import type { RunRecord } from "../../schema/documents.js";
import { ConflictError } from "../errors.js";
import { merged } from "../merged.js";
import type { OutputTexts } from "../store/store.js";
import { changeOf } from "../thread/changes.js";
import type { LiveRun } from "./live-run.js";
import { endedRecord, idsOf } from "./record.js";

export const lostRun = () =>
  new ConflictError("stale_record", "Another instance has ended this run.");

/** Makes a live run's writes to its record, one at a time, each under the revision of the last. */
export class RecordWriter {
  /** As last stored. */
  record: RunRecord;
  readonly #run: LiveRun;
  #claiming: Promise<void> | undefined;
  /** A claim that has not been sent yet, which further calls can join. */
  #nextClaim: Promise<void> | undefined;

  constructor(run: LiveRun, record: RunRecord) {
    this.#run = run;
    this.record = record;
  }

  /**
   * Stores which calls are about to run. The revision check makes this the fence: for a process
   * that has lost the run, it never resolves.
   */
  claim(): Promise<void> {
    return (this.#nextClaim ??= new Promise((claimed) => {
      this.#claiming = this.#storeClaims(this.#claiming);
      this.#claiming.then(claimed, (error: unknown) => this.#run.abandon(error));
    }));
  }

  async #storeClaims(previous: Promise<void> | undefined): Promise<void> {
    const { calls, publisher, settings, instance } = this.#run;
    await previous;
    // A call leaves the record only once its result is durable.
    while (calls.isRecording) await calls.recorded();
    this.#nextClaim = undefined;
    const unsettled = calls.all
      .filter(({ state, inherited }) =>
        inherited ? !state.hasTag("settled") : state.matches("executing"),
      )
      .map(({ snapshot }) => snapshot);
    const claims = { calls: unsettled, usedTools: true, updatedAt: settings.clock.now() };

    let askedAt = performance.now();
    // After a crash, the journal is what puts the call and its arguments in the history.
    await Promise.all([this.#save({ ...this.record, ...claims }), publisher.flush()]);
    // A process that was paused while the answer was on its way may have lost the run since.
    while (performance.now() - askedAt > instance.leaseMs / 2 && this.#run.root.working) {
      askedAt = performance.now();
      if ((await instance.patientStore.renew([this.record])).length > 0) throw lostRun();
    }
  }

  /** Stores the outcome, after the journal and the calls that it refers to. */
  async storeOutcome(takenOver: Promise<void> | undefined): Promise<void> {
    const { calls, root, state, publisher, settings, interrupts, usage, result } = this.#run;
    const journal = publisher.seal();
    await takenOver;
    const { type: ending } = root.ending!;
    const paused = ending === "interrupt";
    const waiting = calls.all.filter((call) => call.state.hasTag("outlivesRun"));
    for (const call of waiting) if (!call.inherited) calls.record(call);
    // Frontend calls wait with an approval, as the model needs the results of both.
    const delegated = paused ? calls.all.filter((call) => call.state.value === "delegated") : [];
    const raised = paused ? await interrupts.withUnusedIds() : [];
    await journal;
    await this.#claiming;
    await calls.recorded();
    if (this.#run.abandonedFor) return;

    const { thread: start, added } = this.#run.admitted;
    const { thread, messagesText, stateText } = changeOf(
      start,
      {
        messages: publisher.transcript.messages,
        state: state.published ? state.value : start.state,
      },
      { turn: this.record.turn, isAgent: true, isUnprompted: added.length === 0 },
    );
    const record = endedRecord(this.record, {
      // What the run becomes once this write has landed.
      snapshot: root.machine.stored({ type: "stored" }),
      now: settings.clock.now(),
      sequence: publisher.feed.sequence + 1,
      thread,
      raised,
      calls: [...waiting, ...delegated].map(({ snapshot }) => snapshot),
      usedTools: calls.all.length > 0,
      outcome: {
        result: ending === "success" ? result : undefined,
        usage: usage.length > 0 ? aggregateTokenUsage(usage) : undefined,
        pendingToolCallIds: ending === "success" ? idsOf(calls.leftToClient()) : undefined,
        unknownToolCallIds: idsOf(calls.all.filter((call) => call.state.value === "unknown")),
      },
    });
    await this.#save(record, { output: messagesText, outputState: stateText });
  }

  async #save(record: RunRecord, texts?: OutputTexts): Promise<void> {
    const { instance, abandonedFor } = this.#run;
    if (abandonedFor) throw abandonedFor;
    this.record = await instance.patientStore.save(
      merged(record, { writeId: randomUUID() }),
      texts,
    );
  }
}
