import type { FailureCode } from "../../schema/errors.js";
import { isObject, type JsonObject } from "../input/member.js";

// Errors are read by shape: each provider may bring its own copy of the AI SDK's classes, and
// those that arrive inside a stream are plain objects.

const BY_NAME = new Map<unknown, FailureCode>([
  ["AI_LoadAPIKeyError", "provider_unauthorized"],
  ["AI_NoSuchModelError", "model_not_found"],
  ["AI_InvalidPromptError", "provider_bad_request"],
  ["AI_InvalidArgumentError", "provider_bad_request"],
  ["AI_UnsupportedFunctionalityError", "provider_bad_request"],
  ["TimeoutError", "transport_timeout"],
]);

const BY_STATUS = new Map<number, FailureCode>([
  [401, "provider_unauthorized"],
  [402, "provider_payment_required"],
  [403, "provider_forbidden"],
  [404, "model_not_found"],
  [408, "transport_timeout"],
  [413, "context_length_exceeded"],
  [415, "unsupported_attachment"],
  [429, "provider_rate_limited"],
]);

/** The `type` or `code` of a provider's error body, where it says more than the status. */
const BY_LABEL = new Map<unknown, FailureCode>([
  ["insufficient_quota", "provider_payment_required"],
  ["billing_error", "provider_payment_required"],
  ["context_length_exceeded", "context_length_exceeded"],
  ["content_filter", "content_filtered"],
  ["content_policy_violation", "content_filtered"],
  ["model_not_found", "model_not_found"],
  ["invalid_image", "unsupported_attachment"],
  ["invalid_image_format", "unsupported_attachment"],
  ["invalid_image_url", "unsupported_attachment"],
  ["image_parse_error", "unsupported_attachment"],
]);

/** For an error inside a stream, which may have no status. */
const STATUS_BY_LABEL = new Map<unknown, number>([
  ["rate_limit_error", 429],
  ["rate_limit_exceeded", 429],
  ["api_error", 500],
  ["server_error", 500],
  ["overloaded_error", 529],
]);

/** Anthropic and Google say these only in words. */
const BY_WORDING: [RegExp, FailureCode][] = [
  [/prompt is too long|context (length|window)|input token count/i, "context_length_exceeded"],
  [/credit balance/i, "provider_payment_required"],
];

const NETWORK_CODE = /^(E[A-Z_]+|UND_ERR_\w+)$/;
const TRANSIENT = new Set<FailureCode>([
  "provider_rate_limited",
  "provider_unavailable",
  "transport_timeout",
  "transport_error",
]);

export interface Failure {
  code: FailureCode;
  isRetryable: boolean;
  /** How long the provider asks us to wait. */
  retryAfterMs?: number;
}

export function classify(thrown: unknown, now: number): Failure {
  const error = isObject(thrown) ? thrown : {};
  const code = codeOf(error);
  const isRetryable =
    typeof error.isRetryable === "boolean" ? error.isRetryable : TRANSIENT.has(code);
  return {
    code,
    // An exhausted quota comes as a 429, which waiting does not cure.
    isRetryable: isRetryable && code !== "provider_payment_required",
    retryAfterMs: retryAfterMs(error.responseHeaders, now),
  };
}

function codeOf(error: JsonObject): FailureCode {
  const chain = related(error);
  const labels = chain.flatMap(({ type, code }) => [code, type]);
  const known =
    lookUp(BY_LABEL, labels) ??
    lookUp(
      BY_NAME,
      chain.map(({ name }) => name),
    );
  if (known) return known;

  const given = Number(error.statusCode);
  const status = given >= 400 ? given : lookUp(STATUS_BY_LABEL, labels);
  if (status) {
    if (status >= 500) return "provider_unavailable";
    const worded = BY_WORDING.find(([wording]) => wording.test(String(error.message)));
    return BY_STATUS.get(status) ?? worded?.[1] ?? "provider_bad_request";
  }

  const network = chain.map(({ code }) => String(code)).find((code) => NETWORK_CODE.test(code));
  if (network) return /TIMEOUT|TIMEDOUT/.test(network) ? "transport_timeout" : "transport_error";
  const isUnanswered = error.name === "AI_APICallError" && error.statusCode === undefined;
  return isUnanswered ? "transport_error" : "provider_error";
}

/** An error, its causes, and the provider's error body wherever that is nested. */
function related(error: unknown, depth = 0): JsonObject[] {
  if (!isObject(error) || depth > 4) return [];
  const inner = [error.cause, error.data, error.error];
  return [error, ...inner.flatMap((one) => related(one, depth + 1))];
}

const lookUp = <Value>(table: Map<unknown, Value>, keys: unknown[]) =>
  keys.map((key) => table.get(key)).find((value) => value !== undefined);

function retryAfterMs(headers: unknown, now: number): number | undefined {
  if (!isObject(headers)) return undefined;
  const after = String(headers["retry-after"]);
  const readings = [
    Number(headers["retry-after-ms"]),
    Number(after) * 1000,
    Date.parse(after) - now,
  ];
  return readings.find((ms) => ms >= 0);
}

/** What a provider said that it cannot do, if that is what the error is. */
export const unsupportedFeature = (error: unknown) =>
  isObject(error) && error.name === "AI_UnsupportedFunctionalityError"
    ? String(error.functionality)
    : undefined;
