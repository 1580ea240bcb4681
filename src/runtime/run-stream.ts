import { EventType, type AGUIEvent } from "@ag-ui/core";
import type { RunRecord } from "../../schema/documents.js";
import { Batch } from "../delivery/batch.js";
import { sendStart, sendStoredStart } from "../delivery/catch-up.js";
import { follow } from "../delivery/follow.js";
import { errorEvent, startedWithInput, terminalEvent } from "../delivery/lifecycle-events.js";
import { forOlderClient } from "../delivery/older-clients.js";
import { Reader, type Source } from "../delivery/reader.js";
import type { EventStream, Sink } from "../delivery/stream.js";
import { latestOf, readState } from "../thread/read.js";
import type { ParsedInput } from "../input/parse.js";
import { isPending } from "../thread/interrupts.js";
import type { Settings } from "../agent/settings.js";
import type { RunStart } from "../thread/run-start.js";
import type { RunReport, RunStream } from "./api.js";
import type { Instance, OwnedRun } from "./instance.js";
import type { Logger } from "../agent/logger.js";
import { currentInterrupts, reportOf } from "./report.js";

interface Requester {
  parsed: ParsedInput;
  logger: Logger;
  outcome(): Promise<RunReport>;
  onLeave?: () => void;
}

/** What the sender of a run's input reads. */
class RequesterStream extends Reader implements RunStream {
  readonly threadId: string;
  readonly runId: string;
  readonly #requester: Requester;
  #outcome: Promise<RunReport> | undefined;

  constructor(source: Source, requester: Requester) {
    super(source, requester.onLeave);
    this.threadId = requester.parsed.input.threadId;
    this.runId = requester.parsed.input.runId;
    this.#requester = requester;
  }

  get outcome(): Promise<RunReport> {
    // A host may take this first, and await it only once it has read the stream.
    if (!this.#outcome) (this.#outcome = this.#requester.outcome()).catch(() => {});
    return this.#outcome;
  }

  override pipe(sink: Sink): Promise<void> {
    const { parsed, logger } = this.#requester;
    return super.pipe(parsed.input.protocolVersion ? sink : forOlderClient(sink, logger));
  }
}

/**
 * Only the requester gets its whole input back. The journal's first event has the new messages. A
 * client would add an echoed message without an id to its own.
 */
const echoOf = ({ input, json }: ParsedInput) =>
  input.messages.some(({ id }) => id === "") ? undefined : json;

export function liveStream(
  instance: Instance,
  { feed, ended }: OwnedRun,
  start: RunStart,
  parsed: ParsedInput,
  settings: Settings,
): RunStream {
  const { record } = start;
  // No closure here may hold the run or `start`, or a requester that never reads would keep its transcript.
  const cancel = () => instance.live.get(record.key)?.cancel("disconnected");
  const lag = record.history.requester;
  const echo = echoOf(parsed);
  const thread = lag && start.thread;
  const source: Source = async (reader) => {
    const drained = thread
      ? sendStart(reader, record, thread, lag, echo)
      : reader.send(new Batch(1, [startedWithInput(record, echo)]));
    if (drained) await drained;
    await follow(instance.viewing, record, 1, reader, feed);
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

/** A run's events after a cursor. `catchUp` starts with what the run's requester lacked, if anything. */
export function attachedStream(
  { viewing }: Instance,
  run: RunRecord,
  after: number,
  catchUp: boolean,
): EventStream {
  const lag = catchUp && after === 0 ? run.history.requester : undefined;
  return new Reader(async (reader) => {
    if (lag) await sendStoredStart(viewing, reader, run, lag);
    await follow(viewing, run, lag ? 1 : after, reader);
  });
}

/** The answer to a request that has already run: how it ended, and nothing that could append. */
export async function replayStream(
  instance: Instance,
  run: RunRecord,
  parsed: ParsedInput,
  logger: Logger,
): Promise<RunStream> {
  const [snapshot, interrupts] = await Promise.all([
    readState(instance.store, latestOf(run)),
    currentInterrupts(instance, run),
  ]);
  const open = interrupts.filter(isPending).map(({ interrupt }) => interrupt);
  const answered = interrupts.some(
    ({ snapshot }, index) => isPending(run.interrupts[index]!) && snapshot.value !== "expired",
  );
  const events: AGUIEvent[] = [
    { type: EventType.STATE_SNAPSHOT, snapshot },
    run.status === "interrupted" && open.length === 0
      ? errorEvent(answered ? "run_resumed" : "interrupt_expired")
      : terminalEvent(run, open),
  ];
  const json = [
    startedWithInput(run, echoOf(parsed)),
    ...events.map((event) => JSON.stringify(event)),
  ];
  return new RequesterStream(async (reader) => reader.send(new Batch(0, json)), {
    parsed,
    logger,
    outcome: async () => reportOf(run, interrupts),
  });
}
