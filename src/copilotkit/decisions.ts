import type { Message, RunAgentInput } from "@ag-ui/core";

/** A decision that a frontend tool made arrives as that tool's result, which is JSON text. */
export function withParsedDecisions(input: RunAgentInput): RunAgentInput {
  const resume = input.resume?.map((entry) => {
    const isResult = ({ role, content }: Message) => role === "tool" && content === entry.payload;
    if (typeof entry.payload !== "string" || !input.messages.some(isResult)) return entry;
    try {
      return { ...entry, payload: JSON.parse(entry.payload) as unknown };
    } catch {
      return entry;
    }
  });
  return resume ? { ...input, resume } : input;
}
