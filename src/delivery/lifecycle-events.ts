import {
  EventType,
  PROTOCOL_VERSION,
  type Interrupt,
  type Message,
  type RunErrorEvent,
  type RunFinishedEvent,
  type RunFinishedOutcome,
  type RunStartedEvent,
} from "@ag-ui/core";
import type { RunRecord } from "../../schema/documents.js";
import { failureMessages, type FailureCode } from "../../schema/errors.js";
import { merged } from "../merged.js";

type Ids = Pick<RunRecord, "threadId" | "runId" | "parentRunId">;

/** Event metadata under this library's own key. */
export const ourMetadata = (fields: Record<string, unknown>) => ({ "ag-ui-actors": fields });

/** The status that this library gave a tool message, if it is one. */
export function resultStatusOf({ role, metadata }: Message): unknown {
  const ours = metadata?.["ag-ui-actors"] as { status?: unknown } | null | undefined;
  return role === "tool" ? ours?.status : undefined;
}

export const startedEvent = ({ threadId, runId, parentRunId }: Ids): RunStartedEvent => ({
  type: EventType.RUN_STARTED,
  threadId,
  runId,
  parentRunId,
  protocolVersion: PROTOCOL_VERSION,
});

/** `RUN_STARTED` around an input that is already JSON text. */
export const startedWithInput = (ids: Ids, inputJson: string): string =>
  `${JSON.stringify(startedEvent(ids)).slice(0, -1)},"input":${inputJson}}`;

export const finishedEvent = (ids: Ids, outcome: RunFinishedOutcome): RunFinishedEvent => ({
  type: EventType.RUN_FINISHED,
  threadId: ids.threadId,
  runId: ids.runId,
  outcome,
});

export const failureMessage = (code: string): string =>
  failureMessages[code as FailureCode] ?? failureMessages.internal_error;

export const errorEvent = (code: FailureCode): RunErrorEvent => ({
  type: EventType.RUN_ERROR,
  message: failureMessage(code),
  code,
});

const pendingIn = (record: RunRecord): Interrupt[] =>
  record.interrupts
    .filter(({ snapshot }) => snapshot.value === "pending")
    .map(({ interrupt }) => interrupt);

/** An ended run's last event. Live streams, replays and late readers all take it from here. */
export function terminalEvent(
  record: RunRecord,
  interrupts = pendingIn(record),
): RunFinishedEvent | RunErrorEvent {
  const ending = record.snapshot.context.ending!;
  const { usage, result, pendingToolCallIds, unknownToolCallIds } = record.outcome ?? {};
  switch (ending.type) {
    case "success":
      return merged(finishedEvent(record, { type: "success", pendingToolCallIds }), {
        result,
        usage,
      });
    case "interrupt":
      return merged(finishedEvent(record, { type: "interrupt", interrupts }), { usage });
    case "cancelled": {
      const metadata = ourMetadata({ reason: ending.reason, unknownToolCallIds });
      return { ...finishedEvent(record, { type: "cancelled" }), usage, metadata };
    }
    case "failed": {
      const metadata = unknownToolCallIds && ourMetadata({ unknownToolCallIds });
      return { ...errorEvent(ending.code as FailureCode), usage, metadata };
    }
  }
}
