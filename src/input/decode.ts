import { InputError } from "../errors.js";
import { bodyTooLarge } from "./body.js";
import type { Limits } from "./limits.js";
import { isObject, memberName, type JsonObject, type Path } from "./member.js";

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Enough of a path to find the member, without repeating all of a deep one. */
const NAMED_STEPS = 6;

/** Turns JSON text, its bytes or a decoded value into an object that nobody else holds. */
export function decode(source: unknown, limits: Limits): JsonObject {
  if (typeof source === "string" || source instanceof Uint8Array || source instanceof ArrayBuffer) {
    return checked(parse(source, limits), limits);
  }
  // Checked first, because serialising overflows on deep nesting and turns NaN into null.
  return parse(JSON.stringify(checked(source, limits)), limits) as JsonObject;
}

// The parser's own messages quote the body, so none is passed on.
function parse(source: string | Uint8Array | ArrayBuffer, { bodyBytes }: Limits): unknown {
  const size = Buffer.byteLength(source);
  if (size > bodyBytes) throw bodyTooLarge(bodyBytes);
  if (size === 0) throw new InputError("malformed_input", "The request is empty.");
  try {
    return JSON.parse(typeof source === "string" ? source : utf8.decode(source));
  } catch (error) {
    const expected = error instanceof SyntaxError ? "JSON" : "UTF-8";
    throw new InputError("malformed_input", `The request is not valid ${expected}.`);
  }
}

function checked(document: unknown, { depth }: Limits): JsonObject {
  if (!isObject(document)) {
    throw new InputError("malformed_input", "The request must be a JSON object.");
  }
  const path: Path = [];
  const refuse = (problem: string) => {
    const member = memberName(path.slice(0, NAMED_STEPS));
    throw new InputError("malformed_input", `${member} ${problem}.`, { member });
  };
  const visit = (step: string | number, value: unknown) => {
    if (typeof value === "string") return;
    path.push(step);
    if (typeof value === "object" && value !== null) {
      if (path.length >= depth) refuse(`is nested more than ${depth} levels deep`);
      if (Array.isArray(value)) value.forEach((item, index) => visit(index, item));
      else for (const key in value) visit(key, (value as JsonObject)[key]);
    } else if (typeof value === "bigint" || (typeof value === "number" && !isFinite(value))) {
      refuse("holds a number that JSON cannot represent");
    }
    path.pop();
  };
  for (const key in document) visit(key, document[key]);
  return document;
}
