import type { IncomingMessage } from "node:http";
import type { Writable } from "node:stream";
import type { HeaderReader } from "../http/origin.js";

export const headerReader =
  ({ headers }: IncomingMessage): HeaderReader =>
  (name) =>
    headers[name]?.toString();

/** Resolves once a full stream takes writes again, or never will. */
export function drained(stream: Writable): Promise<void> | undefined {
  if (stream.destroyed) return undefined;
  return new Promise((resolve) => {
    const settle = () => {
      stream.off("drain", settle).off("close", settle);
      resolve();
    };
    stream.on("drain", settle).on("close", settle);
  });
}
