import { PROTOCOL_VERSION } from "@ag-ui/core";
import type { AgentInput } from "../agent/agent.js";
import { InputError } from "../errors.js";
import { refuseUnknown } from "../options.js";
import type { Logger } from "../agent/logger.js";
import { accept, InputWalk } from "./accept.js";
import { canonicalJson, sha256 } from "./canonical.js";
import { decode, type SizeCheck } from "./decode.js";
import { deepFreeze } from "./freeze.js";
import { LIMIT_NAMES, limitsOf, type Limits } from "./limits.js";
import { quote, type JsonObject } from "./member.js";
import { sizeOf } from "./size.js";

export interface ParseOptions {
  limits?: Partial<Limits>;
  /** Refuses unknown members, roles and content parts instead of dropping them. */
  strict?: boolean;
  /** Is given each warning. */
  logger?: Logger;
}

/** An accepted request. It is frozen throughout, and shares nothing with its source. */
class ParsedInput {
  readonly #isParsed = true;
  readonly input: AgentInput;
  /** `input` as canonical JSON, on one line. */
  readonly json: string;
  /** The SHA-256 of `json`. */
  readonly digest: string;
  /** What was dropped or not understood. */
  readonly warnings: readonly string[];

  constructor(input: AgentInput, warnings: string[]) {
    this.input = input;
    this.json = canonicalJson(input);
    this.digest = sha256(this.json);
    this.warnings = warnings;
    deepFreeze(this);
  }

  /** No look-alike passes. */
  static is(value: unknown): value is ParsedInput {
    return typeof value === "object" && value !== null && #isParsed in value;
  }
}

export type { ParsedInput };

/**
 * Validates a `RunAgentInput` given as JSON text, its UTF-8 bytes or a decoded object.
 * A refusal is an `InputError` that is fit for the client.
 *
 * @example
 * const { input, digest } = parseInput('{"threadId":"t","runId":"r","messages":[]}');
 */
export function parseInput(source: unknown, options: ParseOptions = {}): ParsedInput {
  refuseUnknown(options, ["limits", "strict", "logger"], "parseInput");
  refuseUnknown(options.limits, LIMIT_NAMES, "parseInput's limits");
  return parseWithin(source, { ...options, limits: limitsOf(options.limits) });
}

/** The same, for a runtime, whose options are already checked. */
export function parseWithin(
  source: unknown,
  options: ParseOptions & { limits: Limits; checkSize?: SizeCheck },
): ParsedInput {
  const { limits, checkSize } = options;
  if (ParsedInput.is(source)) {
    checkSize?.(sizeOf(source.json));
    return source;
  }
  const document = decode(source, limits, checkSize);
  const walk = new InputWalk(limits.idLength, options.strict ?? false);
  checkVersion(document.protocolVersion, walk.warnings);
  checkCounts(document, limits);
  const input = accept(document, walk);
  for (const warning of walk.warnings) {
    options.logger?.warn({ threadId: input.threadId, runId: input.runId }, warning);
  }
  return new ParsedInput(input, walk.warnings);
}

const [MAJOR, MINOR] = PROTOCOL_VERSION.split(".").map(Number) as [number, number];

function checkVersion(version: unknown, warnings: string[]) {
  if (typeof version !== "string" || version === PROTOCOL_VERSION) return;
  const [, major, minor] = /^(\d+)\.(\d+)$/.exec(version) ?? [];
  if (major !== undefined && Number(major) !== MAJOR) {
    throw new InputError(
      "unsupported_version",
      `protocolVersion ${quote(version)} is not supported. This server speaks ${PROTOCOL_VERSION}.`,
      { member: "protocolVersion" },
    );
  }
  if (minor === undefined || Number(minor) > MINOR) {
    warnings.push(`protocolVersion ${quote(version)} is served as ${PROTOCOL_VERSION}.`);
  }
}

function checkCounts(document: JsonObject, limits: Limits) {
  for (const member of ["messages", "tools", "context"] as const) {
    const list = document[member];
    if (Array.isArray(list) && list.length > limits[member]) {
      const message = `${member} has more than ${limits[member]} entries.`;
      throw new InputError("input_too_large", message, { member });
    }
  }
}
