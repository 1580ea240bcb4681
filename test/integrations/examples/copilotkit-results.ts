import { redactAll, type RedactionPolicy } from "ag-ui-actors";

const rendered = new Set(["weather"]);

export const redact: RedactionPolicy = (payload, about) =>
  rendered.has(about.toolName) ? payload : redactAll(payload, about);
