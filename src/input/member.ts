export type Path = (string | number)[];
export type JsonObject = Record<string, unknown>;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const QUOTED_LENGTH = 64;
const PLAIN_NAME = /^[A-Za-z_$][\w$]{0,63}$/;

/** A client's text, made short and inert enough for a message or a log line. */
export const quote = (text: string) =>
  JSON.stringify(text.length > QUOTED_LENGTH ? `${text.slice(0, QUOTED_LENGTH)}…` : text);

/** Writes a path as in `messages[2].role`. */
export function memberName(path: Readonly<Path>): string {
  return path.reduce<string>((name, step) => {
    if (typeof step === "number") return `${name}[${step}]`;
    return PLAIN_NAME.test(step) ? `${name}${name && "."}${step}` : `${name}[${quote(step)}]`;
  }, "");
}
