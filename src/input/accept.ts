import {
  ContentPartSchema,
  MessageSchema,
  ResumeEntrySchema,
  RunAgentInputSchema,
  ToolCallSchema,
  ToolSchema,
} from "@ag-ui/core/schemas";
import type { z } from "zod";
import type { AgentInput } from "../agent/agent.js";
import { InputError } from "../errors.js";
import { mediaPart } from "./media.js";
import { memberName, type JsonObject, type Path } from "./member.js";
import { shapeReader, type Walk } from "./shape.js";

const MAX_WARNINGS = 20;

/** One pass over an input, which drops what it does not know unless it is strict. */
export class InputWalk implements Walk {
  readonly path: Path = [];
  readonly warnings: string[] = [];
  readonly #idLength: number;
  readonly #strict: boolean;
  readonly #warned: string[] = [];

  constructor(idLength: number, strict: boolean) {
    this.#idLength = idLength;
    this.#strict = strict;
  }

  invalid(problem: string): never {
    const member = memberName(this.path);
    throw new InputError("invalid_input", `${member} ${problem}.`, { member });
  }

  /** A slip is no later version's addition, and dropping it would lose what the user said. */
  misspelt(meant: string): never {
    this.invalid(`must be written "${meant}"`);
  }

  unknown(what: string) {
    if (this.#strict) this.invalid(what);
    if (this.#warned.length > MAX_WARNINGS) return;
    // A client that adds a member to every message is warned once.
    const kind = memberName(this.path.filter((step) => typeof step === "string")) + what;
    if (this.#warned.includes(kind)) return;
    this.warnings.push(
      this.#warned.push(kind) > MAX_WARNINGS
        ? "More unknown input was dropped."
        : `Dropped from the input: ${memberName(this.path)} ${what}.`,
    );
  }

  /** Checks the named members that are strings. Any other type is the schema's to refuse. */
  ids(object: JsonObject, keys: readonly string[]): JsonObject {
    for (const key of keys) {
      const id = object[key];
      if (typeof id !== "string") continue;
      this.path.push(key);
      if (id === "" || isLongerThan(id, this.#idLength)) {
        this.invalid(`must have 1 to ${this.#idLength} characters`);
      }
      // Ids that differ only in a lone surrogate would be one id in UTF-8, and so in a database.
      if (!id.isWellFormed()) this.invalid("must be well-formed Unicode");
      this.path.pop();
    }
    return object;
  }
}

/** Counts code points, each of which takes one or two code units. */
const isLongerThan = (text: string, length: number) =>
  text.length > length && (text.length > 2 * length || Array.from(text).length > length);

/** Clients before 1.0 send every attachment as a `binary` part. */
function upgradeBinary(part: JsonObject): JsonObject {
  const { type, mimeType, data, url, filename } = part;
  const value = data || url;
  if (type !== "binary" || typeof mimeType !== "string" || typeof value !== "string") return part;
  const source = { type: data ? "data" : "url", value, mimeType } as const;
  return { ...mediaPart(source, typeof filename === "string" ? filename : undefined) };
}

const withIds =
  (...keys: string[]) =>
  (object: JsonObject, walk: InputWalk) =>
    walk.ids(object, keys);

/** Clients resolve a path's segments "." and "..", even encoded, so no route could name those. */
function acceptRunIds(input: JsonObject, walk: InputWalk): JsonObject {
  for (const key of ["threadId", "runId"]) {
    if (input[key] !== "." && input[key] !== "..") continue;
    walk.path.push(key);
    walk.invalid('must not be "." or ".."');
  }
  return walk.ids(input, ["threadId", "runId", "parentRunId"]);
}

/** The protocol's .NET client leaves a message's id empty or out. The thread then gives it one. */
function acceptMessageIds(message: JsonObject, walk: InputWalk): JsonObject {
  const id = message.id ?? "";
  walk.ids(
    message,
    id === "" ? ["toolCallId", "subagentRunId"] : ["id", "toolCallId", "subagentRunId"],
  );
  return id === message.id ? message : { ...message, id };
}

const hooks = new Map<z.core.$ZodType, ReturnType<typeof withIds>>([
  [RunAgentInputSchema, acceptRunIds],
  [MessageSchema, acceptMessageIds],
  [ToolCallSchema, withIds("id")],
  [ResumeEntrySchema, withIds("interruptId")],
  [ContentPartSchema, upgradeBinary],
  [
    ToolSchema,
    (tool, walk) => walk.ids({ ...tool, description: tool.description ?? "" }, ["name"]),
  ],
]);

const readInput = shapeReader(RunAgentInputSchema, hooks);

/** What the protocol knows of a document, validated, with its defaults filled in. */
export function accept(document: JsonObject, walk: InputWalk): AgentInput {
  const input = readInput(document, walk) as AgentInput;
  input.tools ??= [];
  input.context ??= [];
  input.resume ??= [];
  input.state ??= {};
  input.forwardedProps ??= {};
  return input;
}
