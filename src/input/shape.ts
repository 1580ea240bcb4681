import { z } from "zod";
import { isObject, quote, type JsonObject, type Path } from "./member.js";

type Schema = z.core.$ZodType;

/** Decides what each departure from a schema means. `path` is where the walk stands. */
export interface Walk {
  readonly path: Path;
  /** Something that the schema does not know, which is left out unless this throws. */
  unknown(what: string): void;
  /** A known variant in another case or with stray marks, which counts as unknown unless this throws. */
  misspelt?(meant: string): void;
  /** A null in place of an optional member, which is left out unless this throws. */
  nulled?(): void;
  invalid(problem: string): never;
}

/** Sees each value of one schema before it is validated, and may replace it. */
type Hooks<W> = ReadonlyMap<Schema, (value: JsonObject, walk: W) => JsonObject>;

type Reader<W> = (value: unknown, walk: W) => unknown;

/** An unknown variant of a union. It takes whatever requires it along. */
const DROPPED = Symbol("dropped");

/**
 * Compiles one of @ag-ui/core's schemas into a function that copies out what the schema knows.
 * The schemas alone will not do: they keep unknown members, refuse unknown variants, and gather
 * every fault of a hostile body where the first is enough. So this follows their structure, and
 * leaves each plain value to its own validator.
 */
export function shapeReader<W extends Walk>(root: Schema, hooks?: Hooks<W>): Reader<W> {
  function compile(schema: Schema): Reader<W> {
    const read = structure(schema);
    const hook = hooks?.get(schema);
    if (!hook) return read;
    return (value, walk) => read(isObject(value) ? hook(value, walk) : value, walk);
  }

  function structure(schema: Schema): Reader<W> {
    const { def } = (schema as z.core.$ZodTypes)._zod;
    if (def.type === "optional" || def.type === "default") return compile(def.innerType);
    if (def.type === "array") return list(compile(def.element));
    if (def.type === "object" && !z.globalRegistry.get(schema)?.specOpen) return object(def.shape);
    if (def.type !== "union") return plain(schema);
    if ("discriminator" in def) return variants(def.discriminator as string, def.options);
    // The protocol's only union without a tag is content: text, or a list of parts.
    const kinds = def.options.map((option) => option._zod.def.type).join(" or ");
    if (kinds !== "string or array")
      throw new Error(`Cannot read a union of ${kinds} with no tag.`);
    const [text, parts] = def.options.map(compile) as [Reader<W>, Reader<W>];
    return (value, walk) => {
      if (Array.isArray(value)) return parts(value, walk);
      return typeof value === "string" ? text(value, walk) : walk.invalid("must be text or a list");
    };
  }

  function object(shape: z.core.$ZodShape): Reader<W> {
    const members = Object.entries(shape).map(([key, member]) => ({
      key,
      read: compile(member),
      isOptional: z.safeParse(member, undefined).success,
      isNullable: z.safeParse(member, null).success,
    }));
    return (value, walk) => {
      if (!isObject(value)) return walk.invalid("must be an object");
      const known: JsonObject = {};
      let present = 0;
      let isDropped = false;
      for (const { key, read, isOptional, isNullable } of members) {
        const given = value[key];
        if (given === undefined && isOptional) continue;
        present++;
        walk.path.push(key);
        if (given === undefined) walk.invalid("is required");
        else if (given === null && isOptional) {
          if (!isNullable) walk.nulled?.();
        } else {
          const member = read(given, walk);
          if (member !== DROPPED) known[key] = member;
          else if (!isOptional) isDropped = true;
        }
        walk.path.pop();
      }
      const keys = Object.keys(value);
      if (keys.length > present) reportUnknown(keys, shape, walk);
      return isDropped ? DROPPED : known;
    };
  }

  function variants(tag: string, options: readonly Schema[]): Reader<W> {
    const readers = new Map<unknown, Reader<W>>();
    for (const option of options) {
      for (const name of option._zod.propValues?.[tag] ?? []) readers.set(name, compile(option));
    }
    return (value, walk) => {
      if (!isObject(value)) return walk.invalid("must be an object");
      const name = value[tag];
      const read = readers.get(name);
      if (read) return read(value, walk);
      walk.path.push(tag);
      if (typeof name !== "string") {
        return walk.invalid(name === undefined ? "is required" : "must be of type string");
      }
      const meant = plainForm(name);
      if (readers.has(meant)) walk.misspelt?.(meant);
      walk.unknown(`has the unknown value ${quote(name)}`);
      walk.path.pop();
      return DROPPED;
    };
  }

  return compile(root);
}

/** Only the start is read, since no variant's name is long. */
const plainForm = (name: string) =>
  name.slice(0, 64).normalize("NFKC").replaceAll(/\W/g, "").toLowerCase();

function reportUnknown(keys: string[], shape: object, walk: Walk) {
  for (const key of keys.filter((key) => !Object.hasOwn(shape, key)).sort()) {
    walk.path.push(key);
    walk.unknown("is an unknown member");
    walk.path.pop();
  }
}

function list<W extends Walk>(read: Reader<W>): Reader<W> {
  return (value, walk) => {
    if (!Array.isArray(value)) return walk.invalid("must be a list");
    const known: unknown[] = [];
    for (let index = 0; index < value.length; index++) {
      walk.path.push(index);
      const item = read(value[index], walk);
      if (item !== DROPPED) known.push(item);
      walk.path.pop();
    }
    return known;
  };
}

function plain(schema: Schema): Reader<Walk> {
  return (value, walk) => {
    const issue = z.safeParse(schema, value).error?.issues[0];
    if (!issue) return value;
    if (issue.code === "invalid_type") return walk.invalid(`must be of type ${issue.expected}`);
    if (issue.code !== "invalid_value") return walk.invalid("has an invalid value");
    return walk.invalid(`must be ${issue.values.map((one) => `"${String(one)}"`).join(" or ")}`);
  };
}
