import type { AGUIEventOf, EventType } from "@ag-ui/core";
import { shortDigest } from "../../thread/thread.js";
import type { AgentScope } from "../agent-scope.js";
import { illegal, isUsableId } from "../checks.js";
import { EmittedSubagent } from "../subagent.js";

type Started = Omit<AGUIEventOf<EventType.SUBAGENT_STARTED>, "type">;

/** The subagents that an agent's events name, by its own ids. */
export class EmittedSubagents {
  readonly #base: AgentScope;
  readonly #subagents = new Map<string, EmittedSubagent>();
  /** Endings that wait for their subagent's open messages, calls and children. */
  readonly #endings = new Map<EmittedSubagent, () => void>();

  constructor(base: AgentScope) {
    this.#base = base;
  }

  idOf(agentId: string): string | undefined {
    return this.#subagents.get(agentId)?.subagentRunId;
  }

  /** Announcing a subagent is optional. What one says after its end is its parent agent's. */
  scopeOf(agentId: string | undefined): AgentScope {
    if (agentId === undefined) return this.#base;
    const subagent =
      this.#subagents.get(agentId) ?? this.start({ subagentRunId: agentId, name: agentId });
    return subagent.isWorking ? subagent : this.#base;
  }

  start(event: Started): EmittedSubagent {
    const { subagentRunId: agentId, parentSubagentRunId, parentToolCallId } = event;
    const { parts } = this.#base;
    const earlier = this.#subagents.get(agentId);
    // It spoke before it was announced.
    if (earlier?.isWorking) return earlier;
    const isFree = !earlier && isUsableId(agentId);
    const subagent = new EmittedSubagent(this.scopeOf(parentSubagentRunId), {
      ...event,
      subagentRunId: isFree ? agentId : `${shortDigest(agentId)}:${parts.nextId("s")}`,
      parentToolCallId: parentToolCallId && parts.mask.idOf(parentToolCallId),
    });
    this.#subagents.set(agentId, subagent);
    return subagent.start();
  }

  /** The stock client lets a subagent end ahead of what it has open, and ours would cut that off. */
  end(agentId: string, end: (subagent: EmittedSubagent) => void): void {
    const subagent = this.#subagents.get(agentId);
    if (!subagent?.isWorking || this.#endings.has(subagent))
      return illegal("An event ends a subagent that is not running");
    this.#endings.set(subagent, () => end(subagent));
  }

  /** Ends those whose ending has come, and that have nothing open any more. */
  endIdle(): void {
    for (const [subagent, end] of this.#endings) {
      if (subagent.emitted.size > 0 || subagent.children.size > 0 || subagent.steps.hasOpenNamed)
        continue;
      this.#endings.delete(subagent);
      end();
      return this.endIdle();
    }
  }
}
