import type { AGUIEvent } from "@ag-ui/core";
import Negotiator from "negotiator";
import { PIECE_CHARS, type Batch, type LargeEvent } from "../delivery/batch.js";
import { RefusalError } from "../errors.js";

/** One of AG-UI's HTTP bindings. */
export interface Encoding {
  headers: Readonly<Record<string, string>>;
  /** A batch in bounded pieces. `lastId` is for its last event, if the binding has ids. */
  encode(batch: Batch, lastId?: string): Iterable<string | Uint8Array>;
  /** What a client ignores, if the binding has such a thing. */
  heartbeat?: string;
}

const SSE = "text/event-stream; charset=utf-8";
const PROTOBUF = "application/vnd.ag-ui.event+proto";

// Compression middleware buffers unless told `no-transform`, and nginx unless told by its header.
const unbuffered = { "Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no" };

const sse: Encoding = {
  headers: { "Content-Type": SSE, ...unbuffered },
  encode: (batch, lastId) => (batch.isOnePiece && !lastId ? [batch.sse] : batch.ssePieces(lastId)),
  heartbeat: ":\n\n",
};

const largeFrames = new WeakMap<LargeEvent, Uint8Array>();

/** A large event is encoded once for all its readers. */
function* framePieces(batch: Batch, frame: (event: string) => Uint8Array): Generator<Uint8Array> {
  for (const [index, event] of batch.events.entries()) {
    const large = batch.largeEvent(index);
    const bytes = (large && largeFrames.get(large)) ?? frame(event);
    if (large) largeFrames.set(large, bytes);
    for (let start = 0; start < bytes.length; start += PIECE_CHARS) {
      yield bytes.subarray(start, start + PIECE_CHARS);
    }
  }
}

async function importProtobuf(): Promise<Encoding | undefined> {
  try {
    const { EventEncoder } = await import("@ag-ui/encoder");
    const encoder = new EventEncoder();
    const frame = (event: string) => encoder.encodeProtobuf(JSON.parse(event) as AGUIEvent);
    return {
      headers: { "Content-Type": PROTOBUF, ...unbuffered },
      encode: (batch) =>
        batch.isOnePiece ? [Buffer.concat(batch.events.map(frame))] : framePieces(batch, frame),
    };
  } catch {
    return undefined;
  }
}

let imported: Promise<Encoding | undefined> | undefined;

/** The protobuf binding, if the host has installed @ag-ui/encoder. */
export const protobuf = () => (imported ??= importProtobuf());

export function negotiate(accept: string | undefined): Encoding | Promise<Encoding> {
  return !accept || accept === "text/event-stream" ? sse : weigh(accept);
}

async function weigh(accept: string): Promise<Encoding> {
  const negotiator = new Negotiator({ headers: { accept } });
  // A wildcard does not choose protobuf: it is what curl and fetch send when given no Accept.
  const named = negotiator.mediaTypes().some((type) => type.toLowerCase() === PROTOBUF);
  const binary = named && (await protobuf());
  if (binary) return binary;
  if (negotiator.mediaType([SSE])) return sse;
  throw new RefusalError("not_acceptable", "Accept must allow text/event-stream.");
}
