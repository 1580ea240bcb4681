import { contentToText, type JsonPatch } from "@ag-ui/core";
import { isObject, type JsonObject } from "../input/member.js";
import { asText, relayMemo, type Result } from "../thread/calls.js";
import type { KnownCall } from "../thread/model-view.js";
import type { RunStart } from "../thread/run-start.js";
import type { ThreadCalls } from "./thread-calls.js";

/** For each call's id, the true members of the objects that clients were shown without them. */
export type MaskedMembers = Record<string, JsonObject[]>;

/** An id that is shorter than this may well be the id of something else too. */
const DISTINCT_ID_LENGTH = 8;
const NAMES_A_CALL = /call|tool|use/i;
const NAMES_A_RESULT = /content|output|result|response|artifact/i;
/** Members that say what an object is, or how the tool was called. Arguments are never redacted. */
const LABELS = new Set([
  "type",
  "role",
  "id",
  "status",
  "state",
  "index",
  "name",
  "toolName",
  "tool_name",
]);
const ARGUMENTS = new Set(["args", "arguments", "input", "function"]);

/**
 * Finds tools' results in a value of any shape, such as the state in which a framework keeps its
 * messages. An object that holds a call's id is taken for that call's result.
 */
export class ResultMask {
  readonly #calls: ThreadCalls;
  /** Our ids, by the ids that a relayed agent gave its calls. */
  readonly #byAgentId = new Map<string, string>();
  readonly #clientResults = new Map<string, Result["content"]>();
  readonly #start: RunStart;
  #isIndexed = false;

  constructor(start: RunStart, calls: ThreadCalls) {
    this.#start = start;
    this.#calls = calls;
  }

  /** Our id for a relayed agent's call. If the agent has used its id twice, the later call's. */
  idOf(agentId: string): string {
    this.#index();
    return this.#byAgentId.get(agentId) ?? agentId;
  }

  noteCall(agentId: string, toolCallId: string): void {
    this.#index();
    this.#byAgentId.set(agentId, toolCallId);
  }

  /**
   * The value as clients may see it, which is the same object if it holds no result. `masked` is
   * given what was taken out. At the top of a state, only what looks like a result is taken out.
   */
  hide<Value>(
    value: Value,
    { masked, isState = false }: { masked?: MaskedMembers; isState?: boolean } = {},
  ): Value {
    return mapObjects(value, (node) => {
      let shown = node;
      for (const [id, keys] of this.#resultsIn(node, isState && node === value)) {
        const content = this.#shownFor(id, node, keys);
        if (content === undefined) continue;
        if (masked)
          masked[id] = [...(Object.hasOwn(masked, id) ? masked[id]! : []), pick(node, keys)];
        shown = { ...shown, ...Object.fromEntries(keys.map((key) => [key, content])) };
      }
      return shown;
    }) as Value;
  }

  /** Whether a value names any call, so that a later change to it could put a result there. */
  namesCall(value: unknown): boolean {
    if (typeof value === "string") return this.#isCall(value);
    if (typeof value !== "object" || value === null) return false;
    return Object.entries(value).some(
      ([key, member]) => isCallReference(key) || this.#isCall(key) || this.namesCall(member),
    );
  }

  isNamedIn(patch: JsonPatch): boolean {
    const names = (key: string) => isCallReference(key) || this.#isCall(key);
    return patch.some(
      (op) => op.path.split("/").some(names) || ("value" in op && this.namesCall(op.value)),
    );
  }

  #index(): void {
    if (this.#isIndexed) return;
    this.#isIndexed = true;
    for (const message of this.#start.thread.messages) {
      if (message.role === "tool") this.#clientResults.set(message.toolCallId, message.content);
      for (const { id } of (message.role === "assistant" && message.toolCalls) || []) {
        const call = this.#calls.pastCall(id);
        const memo =
          call && relayMemo({ memo: call.memo, executor: call.snapshot.context.executor });
        if (memo) this.#byAgentId.set(memo.id, id);
      }
    }
  }

  #isCall(text: string): boolean {
    return text.length <= 255 && this.#calls.isTaken(this.idOf(text));
  }

  /** Each call that an object holds the id of, with the members that may be its result. */
  *#resultsIn(node: JsonObject, isTop: boolean): Generator<[id: string, keys: string[]]> {
    let isFound = false;
    for (const [key, member] of Object.entries(node)) {
      if (this.#isCall(key) && (key.length >= DISTINCT_ID_LENGTH || this.#quotes(key, member)))
        yield [key, [key]];
      if (isFound || typeof member !== "string" || !this.#isReference(node, key, member)) continue;
      isFound = true;
      const keys = Object.keys(node).filter((other) =>
        isTop
          ? NAMES_A_RESULT.test(other) || this.#quotes(member, node[other])
          : !isHarmless(other, node[other], member),
      );
      if (keys.length > 0) yield [member, keys.filter((other) => node[other] !== member)];
    }
  }

  #isReference(node: JsonObject, key: string, id: string): boolean {
    const isToolMessage = isCallReference(key) && ("content" in node || "output" in node);
    // A result may come before its call does, or without it.
    if (!this.#isCall(id))
      return (
        isToolMessage &&
        (key === "toolUseId" || /tool|function/.test(`${String(node.role)} ${String(node.type)}`))
      );
    const call = this.#known(id);
    if (isToolMessage || this.#quotes(id, node)) return true;
    // A host's own agent may name its calls in whatever it means to publish.
    if (call && call.snapshot.context.executor !== "relay") return false;
    return (
      id.length >= DISTINCT_ID_LENGTH ||
      NAMES_A_CALL.test(key) ||
      (call !== undefined && Object.values(node).includes(call.snapshot.context.name))
    );
  }

  /** Whether a value has the call's recorded result in it. */
  #quotes(id: string, value: unknown): boolean {
    const { content, published } = this.#known(id)?.result ?? {};
    return published !== undefined && includes(value, contentToText(content!));
  }

  #known(id: string): KnownCall | undefined {
    return this.#calls.known(this.idOf(id));
  }

  /** What takes the place of a result's members. Nothing, if they may be shown. */
  #shownFor(id: string, node: JsonObject, keys: string[]): Result["content"] | undefined {
    const call = this.#known(id);
    if (keys.length === 0) return undefined;
    if (call?.result?.published !== undefined) return call.result.published;
    if (call?.snapshot.value === "done") return undefined;
    const own =
      call?.snapshot.value === "delegated" ? this.#clientResults.get(this.idOf(id)) : undefined;
    if (own !== undefined && includes(node, contentToText(own))) return undefined;
    const main = keys.find((key) => NAMES_A_RESULT.test(key)) ?? keys[0]!;
    return this.#calls.redact(call?.snapshot.context.name ?? "", asText(node[main])).published;
  }
}

/** Puts back what `hide` took out, wherever a client has moved it and whatever it has put in its place. */
export function unmask(value: unknown, masked: MaskedMembers): unknown {
  const unused = new Map(Object.entries(masked).map(([id, members]) => [id, [...members]]));
  if (unused.size === 0) return value;
  return mapObjects(value, (node) => {
    let restored = node;
    for (const [key, member] of Object.entries(node)) {
      const candidates =
        unused.get(key) ?? (typeof member === "string" ? unused.get(member) : undefined) ?? [];
      const index = candidates.findIndex((members) =>
        Object.keys(members).every((name) => Object.hasOwn(node, name)),
      );
      if (index >= 0) restored = { ...restored, ...candidates.splice(index, 1)[0] };
    }
    return restored;
  });
}

const isCallReference = (key: string) => /^(tool_?(call|use)_?id|call_id)$/i.test(key);

const pick = (node: JsonObject, keys: string[]): JsonObject =>
  Object.fromEntries(keys.map((key) => [key, node[key]]));

function isHarmless(key: string, value: unknown, id: string): boolean {
  if (value === id || value === null || value === undefined || ARGUMENTS.has(key)) return true;
  if (typeof value === "object") return Object.keys(value).length === 0;
  return (
    LABELS.has(key) || value === "" || (typeof value === "boolean" && !NAMES_A_RESULT.test(key))
  );
}

/** Whether a text is in a value, as a part of a string or as the JSON of a part of it. */
function includes(value: unknown, text: string): boolean {
  const json = JSON.stringify(value) ?? "";
  return (
    text.length >= 4 && (json.includes(text) || json.includes(JSON.stringify(text).slice(1, -1)))
  );
}

/** Gives each object in a value to `change`, outermost first. What does not change is not copied. */
function mapObjects(value: unknown, change: (node: JsonObject) => JsonObject): unknown {
  if (typeof value !== "object" || value === null) return value;
  const node = isObject(value) ? change(value) : value;
  const entries = Object.entries(node as JsonObject);
  const mapped = entries.map(
    ([key, member]) =>
      [key, member === (value as JsonObject)[key] ? mapObjects(member, change) : member] as const,
  );
  if (mapped.every(([, member], index) => member === entries[index]![1])) return node;
  return Array.isArray(node) ? mapped.map(([, member]) => member) : Object.fromEntries(mapped);
}
