import { ConfigurationError, InputError } from "../errors.js";
import type { Limits } from "./limits.js";
import { isObject, memberName, type JsonObject, type Path } from "./member.js";
import { sizeOf, type JsonSize } from "./size.js";

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Enough of a path to find the member, without repeating all of a deep one. */
const NAMED_STEPS = 6;

type Encoded = string | Uint8Array | ArrayBuffer;

/** Is told an input's size before the memory for it is spent, and may refuse it by throwing. */
export type SizeCheck = (size: JsonSize) => void;

export const bodyTooLarge = (maxBytes: number) =>
  new InputError("input_too_large", `The request is larger than ${maxBytes} bytes.`);

const tooManyValues = (limit: number) =>
  new InputError("input_too_large", `The request has more than ${limit} JSON values.`);

/** Turns JSON text, its bytes or a decoded value into an object that nobody else holds. */
export function decode(source: unknown, limits: Limits, checkSize?: SizeCheck): JsonObject {
  if (typeof source === "string" || source instanceof Uint8Array || source instanceof ArrayBuffer) {
    return checked(parse(source, limits, checkSize), limits);
  }
  if (isUnread(source)) {
    throw new ConfigurationError(
      "The input is a stream, a request or a promise. Read it first, and pass its text or bytes.",
    );
  }
  // Checked first, because serialising overflows on deep nesting and turns NaN into null.
  return parse(JSON.stringify(checked(source, limits)), limits, checkSize) as JsonObject;
}

const isUnread = (source: unknown) =>
  isObject(source) &&
  (Symbol.asyncIterator in source ||
    typeof source.arrayBuffer === "function" ||
    typeof source.then === "function");

// The parser's own messages quote the body, so none is passed on.
function parse(source: Encoded, limits: Limits, checkSize?: SizeCheck): unknown {
  const text = textOf(source, limits);
  const size = sizeOf(text);
  if (size.values > limits.values) throw tooManyValues(limits.values);
  checkSize?.(size);
  try {
    return JSON.parse(text);
  } catch {
    throw new InputError("malformed_input", "The request is not valid JSON.");
  }
}

function textOf(source: Encoded, { bodyBytes }: Limits): string {
  const bytes = Buffer.byteLength(source);
  if (bytes > bodyBytes) throw bodyTooLarge(bodyBytes);
  if (bytes === 0) throw new InputError("malformed_input", "The request is empty.");
  try {
    return typeof source === "string" ? source : utf8.decode(source);
  } catch {
    throw new InputError("malformed_input", "The request is not valid UTF-8.");
  }
}

function checked(document: unknown, limits: Limits): JsonObject {
  if (!isObject(document)) {
    throw new InputError("malformed_input", "The request must be a JSON object.");
  }
  const path: Path = [];
  // An object that refers to one value many times is far smaller than its text would be.
  let values = 0;
  let chars = 0;
  const refuse = (problem: string) => {
    const member = memberName(path.slice(0, NAMED_STEPS));
    throw new InputError("malformed_input", `${member} ${problem}.`, { member });
  };
  const visit = (step: string | number, value: unknown) => {
    if (++values > limits.values) throw tooManyValues(limits.values);
    if (typeof step === "string") chars += step.length;
    if (typeof value === "string") chars += value.length;
    if (chars > limits.bodyBytes) throw bodyTooLarge(limits.bodyBytes);
    if (typeof value === "string") return;
    path.push(step);
    if (typeof value === "object" && value !== null) {
      if (path.length >= limits.depth) refuse(`is nested more than ${limits.depth} levels deep`);
      if (!Array.isArray(value)) for (const key in value) visit(key, (value as JsonObject)[key]);
      else for (let index = 0; index < value.length; index++) visit(index, value[index]);
    } else if (typeof value === "bigint" || (typeof value === "number" && !isFinite(value))) {
      refuse("holds a number that JSON cannot represent");
    }
    path.pop();
  };
  for (const key in document) visit(key, document[key]);
  return document;
}
