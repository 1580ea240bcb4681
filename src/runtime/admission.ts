import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Message } from "@ag-ui/core";
import { MachineActor } from "../../machines/actor.js";
import { runMachine } from "../../machines/run.js";
import { FORMAT, type RunRecord } from "../../schema/documents.js";
import type { AgentInput } from "../agent/agent.js";
import { shuttingDown } from "../delivery/follow.js";
import { ConflictError, NotFoundError, PersistenceError } from "../errors.js";
import { idPrefix } from "../thread/calls.js";
import { needsPrivilege } from "../thread/model-view.js";
import { openTurn } from "../thread/opening.js";
import type { Arrival } from "../thread/placement.js";
import { defaultTitle } from "../thread/thread.js";
import type { ThreadSync } from "../../schema/sync.js";
import type { ParsedInput } from "../input/parse.js";
import { awaitingUntil } from "../thread/interrupts.js";
import { readCalls, type RunRequest, type RunStart } from "../thread/run-start.js";
import { isLive, type InputTexts } from "../store/store.js";
import type { RunOptions } from "./api.js";
import { cancelRun } from "./cancel.js";
import type { Instance } from "./instance.js";
import { judgeResume, type Resumption } from "../thread/resume.js";
import type { Settings } from "../agent/settings.js";

/** Each lost attempt means that another run was admitted, so only a flood reaches this. */
const MAX_ATTEMPTS = 100;

interface Request {
  parsed: ParsedInput;
  options: RunOptions;
  settings: Settings;
  sync?: ThreadSync;
  forwardedProps: unknown;
  /** The store did not say whether it took this run. The request fails, but the write may land. */
  onUnanswered: (run: Admitted) => void;
}

export type Admitted = RunStart & { request: RunRequest };

/**
 * Takes the run's identity, its thread's next turn and its resume's decisions in one conditional
 * write, or finds that the same request has run. Whatever loses that write is judged afresh.
 */
export async function admit(instance: Instance, request: Request): Promise<Admitted | RunRecord> {
  const { store } = instance;
  const { input, digest } = request.parsed;
  const { threadId, runId } = input;
  const thread = { scope: request.options.scope, threadId };
  if (instance.state !== "open") throw shuttingDown();
  let head = opensThread(input) && !request.sync?.since ? undefined : await store.find(thread);

  for (let attempt = 1; ; attempt++) {
    // The write refuses a run id that is taken, so a plain new turn needs no read for that. A retry
    // has to be recognised first wherever it could supersede a live run or be refused as a resume.
    if (head && (attempt > 1 || head.runId === runId || isLive(head) || input.resume.length > 0)) {
      const existing = head.runId === runId ? head : await store.find(thread, { runId });
      if (existing) return repeated(existing, digest, input);
    }

    try {
      if (head && isLive(head)) {
        const asksMore =
          input.resume.length === 0 ||
          (await planRun(instance, request, head)).request.added.some(isUsers);
        if (!asksMore || request.settings.onBusyThread === "reject") throw busy(head);
        await cancelRun(instance, head, "superseded");
      } else {
        const { texts, ...plan } = await planRun(instance, request, head);
        const isAdmitted = await store.admit(plan.record, texts).catch((error: unknown) => {
          if (error instanceof PersistenceError) request.onUnanswered(plan);
          throw error;
        });
        if (isAdmitted) return plan;
      }
    } catch (error) {
      // The thread was erased while it was being read.
      if (!(error instanceof NotFoundError)) throw error;
    }

    if (instance.state !== "open") throw shuttingDown();
    const previous = head;
    head = await store.find(thread);
    if (attempt === MAX_ATTEMPTS) throw busy(head ?? { threadId, runId: undefined });
    // The write that won may not be visible to readers yet.
    if (attempt > 1 && head?.key === previous?.key && head?.revision === previous?.revision) {
      await sleep(Math.min(attempt * 5, 100));
    }
  }
}

/** Whether an admission that got no answer has landed, and the run is still waiting for its owner. */
export async function hasLanded(instance: Instance, record: RunRecord): Promise<boolean> {
  // Once the store answers again, a write that was on its way may take a little longer.
  for (let look = 0; look < 4 && instance.state === "open"; look++) {
    const found = await instance.tirelessStore.find(record, { runId: record.runId });
    if (found) return found.key === record.key && found.revision === record.revision;
    await sleep(instance.leaseMs / 4, undefined, { ref: false });
  }
  return false;
}

/** A run is reserved and started by the same write. */
function startedSnapshot(runId: string): RunRecord["snapshot"] {
  const actor = new MachineActor(runMachine, { input: { runId } }).start();
  actor.send({ type: "start" });
  return actor.persisted();
}

const isUsers = ({ role }: Message) => role === "user";

/** A guess that saves a first run its read. If it is wrong, the write fails. */
const opensThread = ({ resume, messages }: AgentInput) =>
  resume.length === 0 && !messages.some(({ role }) => role === "assistant");

const busy = ({ threadId, runId }: { threadId: string; runId: string | undefined }) =>
  new ConflictError("thread_busy", "Another run is live on this thread.", { threadId, runId });

function repeated(existing: RunRecord, digest: string, input: AgentInput): RunRecord {
  const { threadId, runId } = existing;
  if (existing.digest !== digest) {
    const advice = input.resume.length > 0 ? "A resume" : "Each run";
    const message = `This runId was used for a different input. ${advice} needs a new runId.`;
    throw new ConflictError("run_conflict", message, { member: "runId" });
  }
  if (!isLive(existing)) return existing;
  const message = "This run is live. Attach to it to get its events.";
  throw new ConflictError("run_active", message, { threadId, runId });
}

async function planRun(
  { store, id: owner, leaseMs }: Instance,
  { parsed, options, settings, sync, forwardedProps }: Request,
  head: RunRecord | undefined,
): Promise<Admitted & { texts: InputTexts }> {
  const { threadId, runId, parentRunId, messages, resume } = parsed.input;
  const now = settings.clock.now();
  const key = randomUUID();
  const resumption = await judgeResume(store, head, resume, now);
  const { history = "start" } = settings.allowFromClient ?? {};
  const carried = head?.calls.filter(({ value }) => value !== "delegated") ?? [];
  const { thread, added, requester, follower, messagesText, stateText } = await openTurn(
    store,
    head,
    {
      messages,
      state: parsed.input.state,
      hostState:
        options.state === undefined
          ? undefined
          : (JSON.parse(JSON.stringify(options.state)) as unknown),
      sync,
      branches: branchesOf(resumption),
      repeatsAnswer: resumption.entries.size > 0 && resumption.fresh.length === 0,
      isWithheld: (message) => needsPrivilege(message, settings.allowFromClient),
      takesAnswers: history === "start" ? !head : history,
      serverCalls: new Set(carried.map(({ context }) => context.toolCallId)),
      idPrefix: idPrefix({ runId, key }),
    },
  );

  const record: RunRecord = {
    format: FORMAT,
    scope: options.scope,
    threadId,
    epoch: head?.epoch ?? key,
    runId,
    key,
    turn: (head?.turn ?? 0) + 1,
    digest: parsed.digest,
    parentRunId,
    revision: 1,
    writeId: key,
    owner,
    leaseMs,
    createdAt: now,
    updatedAt: now,
    status: "started",
    snapshot: startedSnapshot(runId),
    sequence: 0,
    interrupts: resumption.interrupts,
    awaitingUntil: awaitingUntil(resumption.interrupts),
    calls: head?.calls ?? [],
    usedTools: head?.usedTools ?? false,
    upstreamId: head && !head.history.start ? threadId : head?.upstreamId,
    title: defaultTitle(thread.messages),
    history: { start: thread.version, requester, follower },
  };
  const isCurrent = sync?.since !== undefined && requester?.keeps === undefined;
  const held = isCurrent ? thread.messages : messages;
  const { state: hostState, context } = options;
  return {
    record,
    thread,
    request: { input: parsed.input, forwardedProps, hostState, context, added, held, resumption },
    texts: { input: messagesText, inputState: stateText },
    ...(await readCalls(store, record, thread, held)),
  };
}

/** An answer belongs after its question, and an open question must stay in view. */
function branchesOf({ open, entries }: Resumption): Arrival["branches"] {
  if (open.length > 0 || [...entries.values()].some(({ status }) => status === "resolved"))
    return "never";
  return entries.size > 0 ? "edit" : "always";
}
