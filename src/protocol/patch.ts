import type { JsonPatch } from "@ag-ui/core";
import jsonPatch from "fast-json-patch";

/** The client's patch library refuses these paths. */
const UNPATCHABLE = /\/(__proto__|constructor\/prototype)(\/|$)/;

/** Changes a document that the caller owns. Throws, perhaps half way, if the patch does not fit. */
export const patchInPlace = <Document>(document: Document, patch: readonly object[]): Document =>
  jsonPatch.applyPatch(document, structuredClone(patch) as jsonPatch.Operation[], true).newDocument;

/** The same, but gives nothing if the patch does not fit. */
export function tryPatch<Document>(
  document: Document,
  patch: readonly object[],
): { patched: Document } | undefined {
  try {
    return { patched: patchInPlace(document, patch) };
  } catch {
    return undefined;
  }
}

const isContainer = (value: unknown): value is object =>
  typeof value === "object" && value !== null;

/** The patch from one JSON value to another, if a client can apply one. It is empty if they are equal. */
export function diff(from: unknown, to: unknown): JsonPatch | undefined {
  if (from === to) return [];
  if (!isContainer(from) || !isContainer(to) || Array.isArray(from) !== Array.isArray(to))
    return undefined;
  const patch = jsonPatch.compare(from, to);
  return patch.some(({ path }) => UNPATCHABLE.test(path)) ? undefined : (patch as JsonPatch);
}

/** Whether two JSON values are equal, whatever the order of their keys. */
export const isSame = (one: unknown, other: unknown): boolean => diff(one, other)?.length === 0;
