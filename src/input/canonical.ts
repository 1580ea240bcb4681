import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";

const NOT_ASCII = /[\u0080-\uffff]/;

const byAscii = (a: string, b: string) => a.length - b.length || (a < b ? -1 : 1);

// Lone surrogates all encode alike, so code units have the last word.
const byUtf8 = (a: string, b: string) =>
  Buffer.byteLength(a) - Buffer.byteLength(b) ||
  Buffer.compare(Buffer.from(a), Buffer.from(b)) ||
  byAscii(a, b);

function sortedKeys(object: object): string[] {
  const keys = Object.keys(object);
  if (keys.some((key) => NOT_ASCII.test(key))) return keys.sort(byUtf8);
  const isSorted = keys.every((key, index) => index === 0 || byAscii(keys[index - 1]!, key) < 0);
  return isSorted ? keys : keys.sort(byAscii);
}

function write(value: unknown): string | undefined {
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if ("toJSON" in value && typeof value.toJSON === "function") return write(value.toJSON());
  let text = "";
  if (Array.isArray(value)) {
    for (const item of value) text += `${text && ","}${write(item) ?? "null"}`;
    return `[${text}]`;
  }
  for (const key of sortedKeys(value)) {
    const member = write((value as Record<string, unknown>)[key]);
    if (member !== undefined) text += `${text && ","}${JSON.stringify(key)}:${member}`;
  }
  return `{${text}}`;
}

/** Compact JSON whose keys are ordered by UTF-8 length, then bytewise: equal values, equal text. */
export const canonicalJson = (value: unknown): string => write(value) ?? "null";

/** In lower-case hex. */
export const sha256 = (text: string): string => hash("sha256", text);

/** Whether two texts are JSON for the same value, however each is spaced and ordered. */
export function isSameJson(one: string, other: string): boolean {
  try {
    return isDeepStrictEqual(JSON.parse(one), JSON.parse(other));
  } catch {
    return false;
  }
}
