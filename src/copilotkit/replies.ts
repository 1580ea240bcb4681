import { EventType, type AGUIEvent, type RunAgentInput } from "@ag-ui/core";
import {
  catchError,
  concat,
  defer,
  EMPTY,
  finalize,
  from,
  mergeAll,
  mergeMap,
  noop,
  Observable,
  of,
} from "rxjs";
import { finishedEvent, startedEvent } from "../delivery/lifecycle-events.js";
import type { EventStream } from "../delivery/stream.js";
import { ConflictError, NotFoundError } from "../errors.js";
import { toRefusal } from "../http/refusal.js";
import type { Runtime } from "../runtime/api.js";
import type { ThreadId } from "../store/store.js";

type Reply = Observable<AGUIEvent>;
type Source = Pick<Runtime, "connect" | "logger">;

/** A thread's history, and then any live run. A thread that does not exist yet is empty. */
export function threadReply(runtime: Source, thread: ThreadId): Reply {
  return defer(() => runtime.connect(thread)).pipe(
    mergeMap(observe),
    catchError((error) => (error instanceof NotFoundError ? EMPTY : failure(runtime, error))),
  );
}

/**
 * A run's events, or its refusal. A page that answers an interrupt hides the prompt, but sends
 * nothing more until some run finishes, so neither a failure nor a refusal may be all that it gets.
 */
export function runReply(
  runtime: Source,
  { threadId, runId, resume }: RunAgentInput,
  scope: string,
  admission: Promise<EventStream>,
): Reply {
  const answers = Boolean(resume?.length);

  function admitted(stream: EventStream): Reply {
    const events = observe(stream).pipe(catchError((error) => failure(runtime, error)));
    if (!answers) return events;
    const receipt = { threadId, runId: `${runId}:answered` };
    return concat([startedEvent(receipt), finishedEvent(receipt, { type: "success" })], events);
  }

  function refused(error: unknown): Reply {
    const restates = answers && error instanceof ConflictError;
    const thread = restates ? threadReply(runtime, { scope, threadId }) : EMPTY;
    return concat(failure(runtime, error), thread);
  }

  return from(admission.then(admitted, refused)).pipe(
    mergeAll(),
    // The subscriber may leave while its run is being admitted.
    finalize(() => void admission.then((stream) => stream.close(), noop)),
  );
}

/** Unsubscribing only detaches the reader. */
function observe(stream: EventStream): Reply {
  return new Observable((subscriber) => {
    stream
      .pipe(({ events }) => {
        for (const json of events) subscriber.next(JSON.parse(json) as AGUIEvent);
      })
      .then(
        () => subscriber.complete(),
        (error: unknown) => subscriber.error(error),
      );
    return () => stream.close();
  });
}

/** CopilotKit gives every thrown error the same text, so the cause has to travel as an event. */
function failure({ logger }: Source, error: unknown): Reply {
  const { code, message } = toRefusal(error, logger, "");
  return of({ type: EventType.RUN_ERROR, code, message });
}
