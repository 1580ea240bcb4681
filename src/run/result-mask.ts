import { contentToText, type JsonPatch } from "@ag-ui/core";
import type { JsonObject } from "../input/member.js";
import { isSame } from "../protocol/patch.js";
import { asText, relayMemo, type Result } from "../thread/calls.js";
import type { KnownCall } from "../thread/model-view.js";
import type { RunStart } from "../thread/run-start.js";
import { shortDigest } from "../thread/thread.js";
import { jsonIn, mapParts, type Packed } from "./emitted/json-walk.js";
import type { ThreadCalls } from "./thread-calls.js";

/**
 * For each call's id, the true members of the objects that clients were shown without them. A
 * packed value is kept whole, under the digest of what was shown for it.
 */
export type MaskedMembers = Record<string, JsonObject[]>;

interface Hiding {
  /** Is given what was taken out. */
  masked?: MaskedMembers;
  /** At the top of a state, only what looks like a result is taken out. */
  isState?: boolean;
  /** The value may ask a person about a call, so naming one does not make it a result. */
  mayAsk?: boolean;
}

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
  /** How many relayed calls this run has noted. A text that named none before may name one now. */
  notedCalls = 0;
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
    this.notedCalls++;
  }

  /** The value as clients may see it, which is the same object if it holds no result. */
  hide<Value>(value: Value, { masked, isState = false, mayAsk = false }: Hiding = {}): Value {
    function keep(key: string, members: JsonObject): void {
      if (masked) masked[key] = [...(Object.hasOwn(masked, key) ? masked[key]! : []), members];
    }
    return mapParts(value, {
      object: (node) => {
        let shown = node;
        for (const [id, keys] of this.#resultsIn(node, isState && node === value, mayAsk)) {
          const content = this.#shownFor(id, node, keys);
          if (content === undefined) continue;
          keep(id, pick(node, keys));
          shown = { ...shown, ...Object.fromEntries(keys.map((key) => [key, content])) };
        }
        return shown;
      },
      packed: (whole) => {
        const shown = this.#hidePacked(whole);
        if (shown !== whole) keep(keyOf(shown), { whole });
        return shown;
      },
    }) as Value;
  }

  /**
   * Puts back what `hide` took out of a state, whatever a client has put in its place. A client may
   * have moved it, so nothing is put where it would not be hidden again.
   */
  restore(state: unknown, masked: MaskedMembers): unknown {
    this.#index();
    const unused = new Map(Object.entries(masked).map(([id, members]) => [id, [...members]]));
    if (unused.size + this.#byAgentId.size === 0) return state;
    return mapParts(state, {
      object: (node) => {
        let restored = node;
        for (const [key, member] of Object.entries(node)) {
          const candidates = unused.get(key) ?? unused.get(textOf(member)) ?? [];
          const index = candidates.findIndex((members) =>
            this.#fits(node, members, node === state),
          );
          if (index >= 0) restored = { ...restored, ...candidates.splice(index, 1)[0] };
        }
        return restored === node ? this.#withRecorded(node, node === state) : restored;
      },
      packed: (shown) => {
        const whole = unused.get(keyOf(shown))?.shift()?.whole as Packed | undefined;
        return whole && this.#hidePacked(whole) !== whole ? whole : shown;
      },
    });
  }

  /** Whether a value names any call, so that a later change to it could put a result there. */
  namesCall(value: unknown): boolean {
    if (typeof value === "string") return this.#isCall(value) || this.namesCall(jsonIn(value));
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

  #fits(node: JsonObject, members: JsonObject, isTop: boolean): boolean {
    const names = Object.keys(members);
    if (!names.every((name) => Object.hasOwn(node, name))) return false;
    const hidden = [...this.#resultsIn({ ...node, ...members }, isTop, false)].flatMap(
      ([, keys]) => keys,
    );
    return names.every((name) => hidden.includes(name));
  }

  /** A run that was lost stored only what clients saw of its state. Its calls have the results. */
  #withRecorded(node: JsonObject, isTop: boolean): JsonObject {
    for (const [id, keys] of this.#resultsIn(node, isTop, false)) {
      const { result, snapshot } = this.#known(id) ?? {};
      if (result?.published === undefined || snapshot?.context.executor !== "relay") continue;
      const key = mainOf(keys.filter((name) => isSame(node[name], result.published)));
      const members = key === undefined ? undefined : { [key]: result.content };
      if (members && this.#fits(node, members, isTop)) return { ...node, ...members };
    }
    return node;
  }

  #hidePacked(whole: Packed): Packed {
    if (typeof whole !== "string")
      return this.#quotes(...whole) ? [whole[0], this.#known(whole[0])!.result!.published] : whole;
    // Adapters send the question of a paused call as JSON text, and need it back as it was.
    const value = jsonIn(whole);
    const shown = this.hide(value, { mayAsk: true });
    return shown === value ? whole : JSON.stringify(shown);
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
  *#resultsIn(
    node: JsonObject,
    isTop: boolean,
    mayAsk: boolean,
  ): Generator<[id: string, keys: string[]]> {
    let isFound = false;
    for (const [key, member] of Object.entries(node)) {
      const isDistinct = !mayAsk && key.length >= DISTINCT_ID_LENGTH;
      if (this.#isCall(key) && (isDistinct || this.#quotes(key, member))) yield [key, [key]];
      if (isFound || typeof member !== "string") continue;
      if (!this.#isReference(node, key, member, mayAsk)) continue;
      isFound = true;
      const keys = Object.keys(node).filter((other) =>
        isTop
          ? NAMES_A_RESULT.test(other) || this.#quotes(member, node[other])
          : !isHarmless(other, node[other], member),
      );
      if (keys.length > 0) yield [member, keys.filter((other) => node[other] !== member)];
    }
  }

  #isReference(node: JsonObject, key: string, id: string, mayAsk: boolean): boolean {
    const isToolMessage = isCallReference(key) && ("content" in node || "output" in node);
    const saysSo =
      isToolMessage &&
      (key === "toolUseId" || /tool|function/.test(`${textOf(node.role)} ${textOf(node.type)}`));
    // A result may come before its call does, or without it.
    if (!this.#isCall(id)) return saysSo;
    if (mayAsk) return saysSo || this.#quotes(id, node);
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
    const main = mainOf(keys)!;
    return this.#calls.redact(call?.snapshot.context.name ?? "", asText(node[main])).published;
  }
}

const mainOf = (keys: string[]) => keys.find((key) => NAMES_A_RESULT.test(key)) ?? keys[0];

const keyOf = (shown: Packed) => `packed ${shortDigest(JSON.stringify(shown))}`;

const textOf = (value: unknown) => (typeof value === "string" ? value : "");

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
