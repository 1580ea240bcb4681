import { EventType, type ActivityMessage, type AGUIEventOf } from "@ag-ui/core";
import { tryPatch } from "../../protocol/patch.js";
import type { AgentScope } from "../agent-scope.js";
import { messageIdFor } from "./message-ids.js";

type ActivityEvent = AGUIEventOf<EventType.ACTIVITY_SNAPSHOT | EventType.ACTIVITY_DELTA>;

/** What an agent draws, in this run or an earlier one, without the results in it. */
export class EmittedActivities {
  /** The agent's own content, where clients are shown another. */
  readonly #unmasked = new Map<string, ActivityMessage["content"]>();
  /** A run's stream may patch only what it has drawn itself, since a viewer may have no more. */
  readonly #drawn = new Set<string>();

  /** False if it is a patch that does not fit, or has nothing to apply to. */
  take(scope: AgentScope, event: ActivityEvent): boolean {
    const {
      output: { transcript },
      mask,
    } = scope.parts;
    const messageId = messageIdFor(
      event.messageId,
      { role: "activity" },
      (id) => transcript.get(id),
      false,
    );
    const held = transcript.get(messageId) as ActivityMessage | undefined;
    if (event.type === EventType.ACTIVITY_SNAPSHOT && held && event.replace === false) return true;

    const wasMasked = this.#unmasked.has(messageId);
    const content =
      event.type === EventType.ACTIVITY_SNAPSHOT
        ? event.content
        : held &&
          tryPatch(structuredClone(this.#unmasked.get(messageId) ?? held.content), event.patch)
            ?.patched;
    if (!content) return false;
    const shown = mask.hide(content);
    if (shown === content) this.#unmasked.delete(messageId);
    else this.#unmasked.set(messageId, content);

    const { type, activityType, metadata, timestamp } = event;
    const isAsGiven =
      shown === content &&
      !wasMasked &&
      (type === EventType.ACTIVITY_SNAPSHOT ||
        (this.#drawn.has(messageId) && held?.subagentRunId === scope.subagentRunId));
    this.#drawn.add(messageId);
    scope.publish(
      isAsGiven
        ? Object.assign({ type }, event, { messageId, subagentRunId: undefined })
        : {
            type: EventType.ACTIVITY_SNAPSHOT,
            messageId,
            activityType,
            content: shown,
            metadata,
            timestamp,
          },
    );
    return true;
  }
}
