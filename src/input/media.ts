import type { ContentPart, PartSource } from "@ag-ui/core";

const MEDIA = ["image", "audio", "video"] as const;

/** The content part for a file, whose kind follows from its media type. */
export function mediaPart(source: PartSource, filename?: string): ContentPart {
  const kind = source.mimeType?.split("/")[0];
  const type = MEDIA.find((media) => media === kind) ?? "document";
  return { type, source, ...(filename && { metadata: { filename } }) };
}
