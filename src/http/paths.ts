import { InputError } from "../errors.js";

/** The part of a request target's path that is under `basePath`, if it is: "" or "/a/b". */
export function pathUnder(basePath: string, target: string): string | undefined {
  if (!target.startsWith(basePath)) return undefined;
  const query = target.indexOf("?");
  const path = target.slice(basePath.length, query === -1 ? undefined : query);
  if (path !== "" && !path.startsWith("/")) return undefined;
  return path.endsWith("/") ? path.slice(0, -1) : path;
}

export function queryOf(target: string): URLSearchParams {
  const query = target.indexOf("?");
  return new URLSearchParams(query === -1 ? "" : target.slice(query));
}

export function decodeId(segment: string, member: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new InputError("invalid_input", `${member} is not percent-encoded UTF-8.`, { member });
  }
}

export function wholeNumber(text: string | null | undefined, member: string): number | undefined {
  if (!text) return undefined;
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InputError("invalid_input", `${member} must be a whole number.`, { member });
}

const encodeId = (id: string) => encodeURIComponent(id.toWellFormed());

export const attachPath = (basePath: string, threadId: string, runId: string) =>
  `${basePath}/threads/${encodeId(threadId)}/runs/${encodeId(runId)}/events`;
