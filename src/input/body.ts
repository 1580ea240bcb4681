import { InputError } from "../errors.js";

export const bodyTooLarge = (maxBytes: number) =>
  new InputError("input_too_large", `The request is larger than ${maxBytes} bytes.`);

/** Collects a body, and stops reading it at the chunk that passes the limit. */
export async function readBody(
  chunks: AsyncIterable<Uint8Array>,
  maxBytes: number,
): Promise<Uint8Array> {
  const read: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.byteLength;
    if (size > maxBytes) throw bodyTooLarge(maxBytes);
    read.push(chunk);
  }
  return read.length === 1 ? read[0]! : Buffer.concat(read, size);
}
