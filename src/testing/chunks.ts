import { EventType, type AGUIEvent } from "@ag-ui/core";
import { ensure } from "./violation.js";

const { TEXT_MESSAGE_CHUNK, TOOL_CALL_CHUNK, REASONING_MESSAGE_CHUNK } = EventType;

const KINDS = {
  [TEXT_MESSAGE_CHUNK]: { family: "TEXT_MESSAGE", id: "messageId", role: "assistant" },
  [TOOL_CALL_CHUNK]: { family: "TOOL_CALL", id: "toolCallId", role: undefined },
  [REASONING_MESSAGE_CHUNK]: { family: "REASONING_MESSAGE", id: "messageId", role: "reasoning" },
} as const;

const OPENER_FIELDS = ["role", "name", "toolCallName", "parentMessageId", "subagentRunId"];
const ENDS_EVERY_LANE = /^RUN_|^MESSAGES_SNAPSHOT/;
const ENDS_NO_LANE = /^RAW|^ACTIVITY_|^REASONING_ENCRYPTED_VALUE|^SUBAGENT_STARTED/;

type Chunk = { type: keyof typeof KINDS; subagentRunId?: string; [field: string]: unknown };

/** Turns chunks into the starts and ends that they imply. Each agent has one chunked item open. */
export class ChunkLanes {
  readonly #openers = new Map<string | undefined, Chunk>();

  expand(event: AGUIEvent): AGUIEvent[] {
    if (event.type in KINDS) return this.#chunk(event as unknown as Chunk);
    if (ENDS_NO_LANE.test(event.type)) return [event];
    const lanes = ENDS_EVERY_LANE.test(event.type)
      ? [...this.#openers.keys()]
      : ["subagentRunId" in event ? event.subagentRunId : undefined];
    return [...lanes.flatMap((lane) => this.#end(lane)), event];
  }

  #chunk(chunk: Chunk): AGUIEvent[] {
    const { family, id, role } = KINDS[chunk.type];
    const opener = this.#continued(chunk);
    if (opener) {
      const changed = OPENER_FIELDS.find((key) => key in chunk && chunk[key] !== opener[key]);
      ensure(!changed, `it changes the ${changed} of its first chunk`);
      return [];
    }
    ensure(id in chunk, `a first chunk needs a ${id}`);
    ensure(role ?? chunk.toolCallName, "a first chunk needs a toolCallName");
    const ended = this.#end(chunk.subagentRunId);
    this.#openers.set(chunk.subagentRunId, { role, ...chunk });
    return [...ended, { role, ...chunk, type: `${family}_START` } as unknown as AGUIEvent];
  }

  #continued(chunk: Chunk): Chunk | undefined {
    const { id } = KINDS[chunk.type];
    const open = [...this.#openers.values()].filter(({ type }) => type === chunk.type);
    if (id in chunk) return open.find((opener) => opener[id] === chunk[id]);
    const own = open.find((opener) => opener.subagentRunId === chunk.subagentRunId);
    if (own || chunk.subagentRunId !== undefined) return own;
    ensure(open.length < 2, "it does not say which subagent it continues");
    return open[0];
  }

  #end(lane: string | undefined): AGUIEvent[] {
    const opener = this.#openers.get(lane);
    if (!opener) return [];
    this.#openers.delete(lane);
    return [{ ...opener, type: `${KINDS[opener.type].family}_END` } as unknown as AGUIEvent];
  }
}
