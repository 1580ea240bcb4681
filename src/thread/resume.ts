import { isDeepStrictEqual } from "node:util";
import type { Interrupt, ResumeEntry } from "@ag-ui/core";
import { Validator } from "@cfworker/json-schema";
import { z } from "zod";
import { interruptMachine, type InterruptEvent } from "../../machines/interrupt.js";
import type { RunRecord, StoredInterrupt } from "../../schema/documents.js";
import { ConflictError } from "../errors.js";
import { canonicalJson, sha256 } from "../input/canonical.js";
import { isObject, type JsonObject } from "../input/member.js";
import { advance, MachineActor } from "../../machines/actor.js";
import { at, isPending, openInterrupts } from "./interrupts.js";
import { asText, sameArguments } from "./calls.js";
import type { Store } from "../store/store.js";

/** What an input's `resume` does to its thread's interrupts, if the run is admitted. */
export interface Resumption {
  /** For the new run's record, whose admission is what makes the decisions count. */
  interrupts: StoredInterrupt[];
  /** Still open, as the input answered none of them. The run only asks again. */
  open: StoredInterrupt[];
  /** The entries that name one of the thread's interrupts. */
  entries: Map<string, ResumeEntry>;
  /** What this run is the first to learn. An expiry counts as `cancelled`. */
  fresh: ResumeEntry[];
  ignored: number;
  /** For each interrupt that was open: the snapshot that it had, and the event that moves it now. */
  moves: Map<string, { from: StoredInterrupt["snapshot"]; event: InterruptEvent }>;
}

/** Bounds the queries that a list of made-up ids can cause. */
const MAX_LOOKUPS = 32;

const decisionSchema = z.union([
  z.boolean(),
  z.looseObject({ approved: z.boolean(), reason: z.string().nullish() }),
]);

/** Judges all entries as a unit. Throws `resume_rejected` if any cannot stand. Writes nothing. */
export async function judgeResume(
  store: Store,
  head: RunRecord | undefined,
  resume: readonly ResumeEntry[],
  now: number,
): Promise<Resumption> {
  const result: Resumption = {
    interrupts: [],
    open: [],
    entries: new Map(),
    fresh: [],
    ignored: 0,
    moves: new Map(),
  };
  if (!head) return Object.assign(result, { ignored: resume.length });

  const known = new Map(head.interrupts.map((stored) => [stored.interrupt.id, at(now, stored)]));
  for (const { interrupt, snapshot } of head.interrupts.filter(isPending)) {
    result.moves.set(interrupt.id, { from: snapshot, event: { type: "tick", now } });
  }
  await addEarlier(known, store, head, resume);
  const reject = (member: string, problem: string) =>
    new ConflictError("resume_rejected", `${member} ${problem}.`, {
      member,
      interrupts: openInterrupts(head, now).map((interrupt) => ({ ...interrupt })),
    });

  for (const [index, entry] of resume.entries()) {
    const stored = known.get(entry.interruptId);
    if (!stored) {
      result.ignored++;
      continue;
    }
    const earlier = result.entries.get(entry.interruptId);
    if (earlier) {
      if (earlier.status === entry.status && isDeepStrictEqual(earlier.payload, entry.payload))
        continue;
      throw reject(`resume[${index}]`, "contradicts an earlier entry for the same interrupt");
    }
    const event = eventOf(entry, stored, now);
    if (typeof event === "string") throw reject(`resume[${index}].payload`, event);
    if (
      event.type === "approve" &&
      stored.kind === "approval" &&
      (await changesCall(store, head, stored, entry.payload))
    ) {
      throw reject(
        `resume[${index}].payload`,
        "differs from the call, whose arguments cannot be edited",
      );
    }
    const asStored = result.moves.get(entry.interruptId)?.from ?? stored.snapshot;
    if (!new MachineActor(interruptMachine, { snapshot: asStored }).snapshot.can(event)) {
      const { value } = stored.snapshot;
      const problem =
        value === "expired"
          ? "answers an interrupt that has expired, and can only be cancelled"
          : `differs from the recorded decision, which is "${value}"`;
      throw reject(`resume[${index}]`, problem);
    }
    known.set(entry.interruptId, {
      ...stored,
      snapshot: advance(interruptMachine, stored.snapshot, event),
    });
    if (isPending(stored)) result.moves.set(entry.interruptId, { from: stored.snapshot, event });
    result.entries.set(entry.interruptId, entry);
  }

  result.open = [...known.values()].filter(isPending);
  const wasPending = head.interrupts.filter(isPending).map(({ interrupt }) => interrupt.id);
  const decides = (id: string) =>
    result.entries.has(id) && known.get(id)!.snapshot.value !== "expired";
  if (result.open.length > 0 && wasPending.some(decides)) {
    throw reject("resume", "must have an entry for every open interrupt");
  }
  result.fresh = wasPending
    .filter((id) => !isPending(known.get(id)!))
    .map((id) => ({
      status: "cancelled",
      ...result.entries.get(id),
      interruptId: known.get(id)!.agentId ?? id,
    }));

  const unsettled = new Set(head.calls.map(({ context }) => context.toolCallId));
  const pendingIds = new Set(wasPending);
  for (const [id, stored] of known) {
    if (isPending(stored)) {
      // The subagent that raised it is not part of the run that asks again.
      const interrupt = { ...stored.interrupt, subagentRunId: undefined };
      result.interrupts.push({ ...stored, interrupt, turn: head.turn + 1 });
    } else if (
      result.entries.has(id) ||
      pendingIds.has(id) ||
      unsettled.has(stored.snapshot.context.toolCallId ?? "")
    ) {
      result.interrupts.push(stored);
    }
  }
  return result;
}

/** A decided interrupt is not carried on, but a client that missed the outcome sends it again. */
async function addEarlier(
  known: Map<string, StoredInterrupt>,
  store: Store,
  head: RunRecord,
  resume: readonly ResumeEntry[],
): Promise<void> {
  let lookups = 0;
  for (const { interruptId } of resume) {
    if (known.has(interruptId)) continue;
    if (++lookups > MAX_LOOKUPS) return;
    const run = await store.find(head, { interruptId });
    // A run after `head` makes this admission fail anyway.
    for (const stored of run?.epoch === head.epoch ? run.interrupts : []) {
      const { id } = stored.interrupt;
      if (!known.has(id) && !isPending(stored)) known.set(id, stored);
    }
  }
}

/** What an entry means to the interrupt machine, or else what is wrong with its payload. */
function eventOf(
  entry: ResumeEntry,
  stored: StoredInterrupt,
  now: number,
): InterruptEvent | string {
  if (entry.status === "cancelled") return { type: "cancel" };
  const payload: unknown = entry.payload;
  if (stored.kind === "approval") {
    const { data } = decisionSchema.safeParse(payload ?? true);
    if (data === undefined) return "must be true, false or { approved, reason? }";
    const approved = typeof data === "boolean" ? data : data.approved;
    return approved ? { type: "approve", now } : { type: "deny" };
  }
  const problem = mismatch(stored.interrupt.responseSchema, payload ?? null);
  return problem ?? { type: "approve", now, answerDigest: sha256(canonicalJson(payload ?? null)) };
}

/** Some clients repeat the call in their approval. One that approves another call approves nothing. */
async function changesCall(
  store: Store,
  head: RunRecord,
  { interrupt }: StoredInterrupt,
  payload: unknown,
): Promise<boolean> {
  if (!isObject(payload)) return false;
  const { approved: _approved, reason: _reason, ...others } = payload;
  if (Object.keys(others).length === 0) return false;
  const [call] = await store.findCalls(head, [interrupt.toolCallId!]);
  if (!call) return true;
  const { toolCallId, name } = call.snapshot.context;
  const repeated = isObject(others.toolCall) ? others.toolCall : {};
  const wholes = [others.editedArgs, others.args, others.arguments, repeated.arguments];
  const args = argumentsOf(call.arguments);
  return (
    (repeated.callId ?? toolCallId) !== toolCallId ||
    (repeated.name ?? name) !== name ||
    wholes.some(
      (given) =>
        given !== undefined && given !== null && !sameArguments(call.arguments, asText(given)),
    ) ||
    Object.entries(others).some(
      ([key, value]) => Object.hasOwn(args, key) && !isDeepStrictEqual(args[key], value),
    )
  );
}

/** A call that is put to a person has valid JSON for arguments, or none. */
function argumentsOf(json = ""): JsonObject {
  const args: unknown = JSON.parse(json.trim() || "{}");
  return isObject(args) ? args : {};
}

function mismatch(schema: Interrupt["responseSchema"], payload: unknown): string | undefined {
  if (!schema) return undefined;
  try {
    const error = new Validator(structuredClone(schema), "2020-12").validate(payload).errors.at(-1);
    const where = error?.instanceLocation.slice(0, 100);
    return (
      error && `does not fit the interrupt's response schema: "${error.keyword}" fails at ${where}`
    );
  } catch {
    return "cannot be checked, as the interrupt's response schema is invalid; cancel it instead";
  }
}
