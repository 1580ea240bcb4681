import { isObject, type JsonObject } from "../../input/member.js";

/** Text that nests deeper is not looked into, so that a walk cannot exhaust the stack. */
const TEXT_DEPTH = 64;

export const nestsPast = (levels: number, value: unknown): boolean =>
  typeof value === "object" &&
  value !== null &&
  (levels <= 0 || Object.values(value).some((member) => nestsPast(levels - 1, member)));

const looksLikeJson = (text: string) => /^\s*[[{]/.test(text);

/** The object or array that a text is the JSON of, if it is. */
export function jsonIn(text: string): unknown {
  if (!looksLikeJson(text)) return undefined;
  try {
    const value: unknown = JSON.parse(text);
    return nestsPast(TEXT_DEPTH, value) ? undefined : value;
  } catch {
    return undefined;
  }
}

/** A value without named members that can still hold an id and more: JSON text, or a map's entry. */
export type Packed = string | [string, unknown];

const isPacked = (value: unknown): value is Packed =>
  typeof value === "string"
    ? looksLikeJson(value)
    : Array.isArray(value) && value.length === 2 && typeof value[0] === "string";

interface Changes {
  object(node: JsonObject): JsonObject;
  packed(value: Packed): unknown;
}

/** Gives the parts of a value to `changes`, outermost first. What does not change is not copied. */
export function mapParts(value: unknown, changes: Changes): unknown {
  const repacked = isPacked(value) ? changes.packed(value) : value;
  if (repacked !== value || typeof value !== "object" || value === null) return repacked;
  const node = isObject(value) ? changes.object(value) : value;
  const entries = Object.entries(node as JsonObject);
  const mapped = entries.map(
    ([key, member]) =>
      [key, member === (value as JsonObject)[key] ? mapParts(member, changes) : member] as const,
  );
  if (mapped.every(([, member], index) => member === entries[index]![1])) return node;
  return Array.isArray(node) ? mapped.map(([, member]) => member) : Object.fromEntries(mapped);
}
