import type { Metadata } from "@ag-ui/core";

/** This library's key in `metadata` and `forwardedProps`. */
export const OUR_KEY = "ag-ui-actors";

export const ourMetadata = (fields: Record<string, unknown>) => ({ [OUR_KEY]: fields });

/** What this library put in an event's or a message's metadata. */
export const oursIn = ({ metadata }: { metadata?: Metadata }) =>
  (metadata?.[OUR_KEY] ?? {}) as Record<string, unknown>;
