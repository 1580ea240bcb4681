import { createHash } from "node:crypto";
import type { Collection } from "mongodb";
import { FORMAT } from "../../schema/documents.js";
import type { ChunkDocument, StoredText } from "../../schema/mongodb.js";
import { epochOf, type EpochFilter } from "./encoding.js";

/** In characters. A document holds five texts at most, each of three bytes a character at most. */
const CHUNK_LENGTH = 512 * 1024;

/** Keeps text that is too long for its document, or that UTF-8 cannot carry, in chunks. */
export class Texts {
  readonly #chunks: Collection<ChunkDocument>;

  constructor(chunks: Collection<ChunkDocument>) {
    this.#chunks = chunks;
  }

  /** What to put in a document for this text. Any chunks are durable by the time it resolves. */
  store(text: string, thread: EpochFilter, holder = ""): StoredText | Promise<StoredText> {
    const fits = text.length <= CHUNK_LENGTH && text.isWellFormed();
    return fits ? text : this.#spill(text, epochOf(thread), holder);
  }

  async load(stored: StoredText, thread: EpochFilter): Promise<string> {
    if (typeof stored === "string") return stored;
    const { holder, digest } = stored;
    const chunks = await this.#chunks
      .find({ ...epochOf(thread), holder, digest }, { hint: "chunk", sort: { index: 1 } })
      .map(({ json }) => JSON.parse(json) as string)
      .toArray();
    // Not a definite answer: reading again finds the thread gone.
    if (chunks.length !== stored.chunks) throw new Error("The thread was erased during a read.");
    return chunks.join("");
  }

  /** Removes what was stored for a run that turned out not to exist. */
  async discard(stored: (StoredText | undefined)[], thread: EpochFilter): Promise<void> {
    const spilled = stored.find((text) => typeof text === "object");
    if (!spilled) return;
    const filter = { ...epochOf(thread), holder: spilled.holder };
    await this.#chunks.deleteMany(filter, { hint: "chunk" });
  }

  async #spill(text: string, thread: EpochFilter, holder: string): Promise<StoredText> {
    const digest = createHash("sha256").update(text, "utf16le").digest("base64url");
    const writes = Array.from({ length: Math.ceil(text.length / CHUNK_LENGTH) }, (_, index) => {
      const json = JSON.stringify(text.slice(index * CHUNK_LENGTH, (index + 1) * CHUNK_LENGTH));
      const filter = { ...thread, holder, digest, index };
      const update = { $setOnInsert: { format: FORMAT, json } } as const;
      return { updateOne: { filter, update, upsert: true, hint: "chunk" } };
    });
    await this.#chunks.bulkWrite(writes);
    return { holder, digest, chunks: writes.length };
  }
}
