export interface Limits {
  /** Bytes of one request. */
  bodyBytes: number;
  messages: number;
  tools: number;
  /** Entries of `context`. */
  context: number;
  /** Levels of nesting. */
  depth: number;
  /** Characters of an id or a tool's name. */
  idLength: number;
  /** Bytes of one event, tool result, argument list or state that an agent produces. */
  valueBytes: number;
  /** Bytes of the messages that one run produces. */
  outputBytes: number;
  /** Bytes of events that a process's runs have published and the store has yet to take. */
  journalBytes: number;
}

export const defaultLimits: Readonly<Limits> = Object.freeze({
  bodyBytes: 32 * 1024 * 1024,
  messages: 10_000,
  tools: 512,
  context: 512,
  depth: 64,
  idLength: 255,
  // The stock client fails on an event of about 10 MiB.
  valueBytes: 8 * 1024 * 1024,
  outputBytes: 64 * 1024 * 1024,
  journalBytes: 64 * 1024 * 1024,
});
