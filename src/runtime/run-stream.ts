import { EventType, type AGUIEvent } from "@ag-ui/core";
import type { RunRecord } from "../../schema/documents.js";
import { Batch } from "../delivery/batch.js";
import { follow } from "../delivery/follow.js";
import { errorEvent, startedWithInput, terminalEvent } from "../delivery/lifecycle-events.js";
import { forOlderClient } from "../delivery/older-clients.js";
import { Reader, type Source } from "../delivery/reader.js";
import type { Sink } from "../delivery/stream.js";
import { contentOf, stateOf } from "../history/ancestry.js";
import type { ParsedInput } from "../input/parse.js";
import { isPending } from "../run/interrupts.js";
import type { LiveRun } from "../run/live-run.js";
import type { RunReport, RunStream } from "./api.js";
import type { Instance } from "./instance.js";
import type { Logger } from "./logger.js";
import { currentInterrupts, reportOf } from "./report.js";

interface Requester {
  parsed: ParsedInput;
  logger: Logger;
  outcome(): Promise<RunReport>;
  onLeave?: () => void;
}

/** What the sender of a run's input reads. */
class RequesterStream extends Reader implements RunStream {
  readonly #requester: Requester;
  #outcome: Promise<RunReport> | undefined;

  constructor(source: Source, requester: Requester) {
    super(source, requester.onLeave);
    this.#requester = requester;
  }

  // Made on demand, so that a failure is no unhandled rejection for those who never ask.
  get outcome(): Promise<RunReport> {
    return (this.#outcome ??= this.#requester.outcome());
  }

  override pipe(sink: Sink): Promise<void> {
    const { parsed, logger } = this.#requester;
    return super.pipe(parsed.input.protocolVersion ? sink : forOlderClient(sink, logger));
  }
}

export function liveStream(run: LiveRun): RunStream {
  const { instance, settings, feed, ended } = run;
  const { record, parsed } = run.admitted;
  // No closure here may hold `run`, or a requester that never reads would keep its transcript.
  const cancel = () => instance.live.get(record.key)?.cancel("disconnected");
  const source: Source = async (reader) => {
    // Only the requester gets its whole input back. The journal's first event has the new messages.
    const drained = reader.send(new Batch(1, [startedWithInput(record, parsed.json)]));
    if (drained) await drained;
    return follow(instance, record, 1, reader, feed);
  };
  return new RequesterStream(source, {
    parsed,
    logger: settings.logger,
    onLeave: settings.onDisconnect === "cancel" ? cancel : undefined,
    async outcome() {
      const outcome = await ended;
      if (outcome instanceof Error) throw outcome;
      return reportOf(outcome);
    },
  });
}

/** The answer to a request that has already run: how it ended, and nothing that could append. */
export async function replayStream(
  instance: Instance,
  run: RunRecord,
  parsed: ParsedInput,
  logger: Logger,
): Promise<RunStream> {
  const [[turn], interrupts] = await Promise.all([
    instance.store.readTurns(run, run.turn, run.turn),
    currentInterrupts(instance, run),
  ]);
  const open = interrupts.filter(isPending).map(({ interrupt }) => interrupt);
  const answered = interrupts.some(
    ({ snapshot }, index) => isPending(run.interrupts[index]!) && snapshot.value !== "expired",
  );
  const snapshot = turn && stateOf(contentOf(turn));
  const events: AGUIEvent[] = [
    ...(snapshot === undefined ? [] : [{ type: EventType.STATE_SNAPSHOT, snapshot } as const]),
    run.status === "interrupted" && open.length === 0
      ? errorEvent(answered ? "run_resumed" : "interrupt_expired")
      : terminalEvent(run, open),
  ];
  const json = [
    startedWithInput(run, parsed.json),
    ...events.map((event) => JSON.stringify(event)),
  ];
  return new RequesterStream(async (reader) => reader.send(new Batch(0, json)), {
    parsed,
    logger,
    outcome: async () => reportOf(run, interrupts),
  });
}
