import { randomUUID } from "node:crypto";
import type { Interrupt } from "@ag-ui/core";
import { interruptMachine } from "../../machines/interrupt.js";
import type { StoredInterrupt } from "../../schema/documents.js";
import type { Answer, Question } from "../agent/agent.js";
import { RunError } from "../errors.js";
import { sha256 } from "../input/canonical.js";
import { actorOf, persist } from "./actors.js";
import type { Call } from "./call.js";
import { checkText, isUsableId } from "./checks.js";
import type { LiveRun } from "./live-run.js";

/** Both CopilotKit and assistant-ui render this shape as approve and deny. */
const APPROVAL_SCHEMA = {
  type: "object",
  properties: { approved: { type: "boolean" }, reason: { type: "string" } },
  required: ["approved"],
};

export const isPending = ({ snapshot }: StoredInterrupt) => snapshot.value === "pending";

/** The interrupts that a run raises. They count only if it ends interrupted. */
export class Interrupts {
  readonly raised: StoredInterrupt[] = [];
  readonly #run: LiveRun;
  #bytes = 0;

  constructor(run: LiveRun) {
    this.#run = run;
  }

  requireApproval(call: Call): void {
    const message = `Allow the tool "${call.name}" to run?`;
    const interrupt = { reason: "tool_call", message, responseSchema: APPROVAL_SCHEMA };
    this.#raise({ kind: "approval", interrupt: this.#complete(interrupt, call) }, call);
  }

  ask({ name, message, schema }: Question, call?: Call): void {
    checkText(name, "A question's name");
    checkText(message, "A question's message");
    let responseSchema;
    try {
      responseSchema = schema["~standard"].jsonSchema.input({ target: "draft-2020-12" });
    } catch (cause) {
      throw new RunError("unsupported_run_state", { cause });
    }
    if (!call && this.raised.some((other) => other.name === name)) return;
    const interrupt = this.#complete({ reason: "input_required", message, responseSchema }, call);
    this.#raise({ kind: "question", name: call ? undefined : name, interrupt }, call);
  }

  /** Takes an interrupt as another agent wrote it. */
  pass(interrupt: Interrupt): void {
    const { id, expiresAt } = interrupt;
    const answerable = isUsableId(id);
    const repeated = this.raised.some((other) => other.interrupt.id === id);
    if (!answerable || repeated || (expiresAt !== undefined && isNaN(Date.parse(expiresAt)))) {
      const cause = new Error("An interrupt needs an id of its own and a readable expiry");
      throw new RunError("unsupported_run_state", { cause });
    }
    this.#raise({
      kind: "question",
      agentId: id,
      interrupt: { ...interrupt, expiresAt: expiresAt ?? this.#expiry() },
    });
  }

  /**
   * What was raised, under ids that the thread has not used. Some agents give every question of a
   * node one id, and an answer that is sent twice must not answer the next.
   */
  async withUnusedIds(): Promise<StoredInterrupt[]> {
    const { instance, record } = this.#run;
    return Promise.all(
      this.raised.map(async (stored) => {
        const { agentId: interruptId, snapshot } = stored;
        if (interruptId === undefined || record.turn === 1) return stored;
        if (!(await instance.patientStore.find(record, { interruptId }))) return stored;
        const id = randomUUID();
        const context = { ...snapshot.context, interruptId: id };
        return {
          ...stored,
          interrupt: { ...stored.interrupt, id },
          snapshot: { ...snapshot, context },
        };
      }),
    );
  }

  #expiry(): string {
    const { clock, interruptTtlMs } = this.#run.settings;
    return new Date(clock.now() + interruptTtlMs).toISOString();
  }

  #complete(interrupt: Omit<Interrupt, "id">, call: Call | undefined): Interrupt {
    return { id: randomUUID(), ...interrupt, toolCallId: call?.id, expiresAt: this.#expiry() };
  }

  #raise(
    about: Pick<StoredInterrupt, "kind" | "name" | "agentId" | "interrupt">,
    call?: Call,
  ): void {
    const { root, record, instance } = this.#run;
    // They all go out in one event.
    this.#bytes += Buffer.byteLength(JSON.stringify(about.interrupt));
    if (this.#bytes > instance.limits.valueBytes) throw new RunError("value_too_large");
    const { id, toolCallId, expiresAt } = about.interrupt;
    const input = {
      interruptId: id,
      toolCallId,
      argumentsDigest: call && sha256(call.arguments),
      expiresAt: Date.parse(expiresAt!),
    };
    const actor = actorOf(interruptMachine, { input, ...root.inspectionOf(`interrupt ${id}`) });
    this.raised.push({ ...about, snapshot: persist(actor.start()), turn: record.turn });
  }
}

/** A payload was checked against JSON Schema on admission; this adds refinements and transforms. */
export async function parseAnswer<Value>(
  schema: Question<Value>["schema"],
  payload: unknown,
): Promise<Answer<Value> | undefined> {
  const parsed = await schema["~standard"].validate(payload);
  return parsed.issues ? undefined : { status: "answered", value: parsed.value };
}
