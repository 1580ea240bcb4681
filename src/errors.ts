import {
  failureMessages,
  refusalStatuses,
  type FailureCode,
  type Refusal,
  type RefusalCode,
} from "../schema/errors.js";

/** The base of every error that this library throws. */
export class ActorsError extends Error {
  override name = this.constructor.name;
}

/** The host set something up wrongly. */
export class ConfigurationError extends ActorsError {}

type RefusalDetails = Omit<Refusal, "code" | "message">;

const statusOf = (code: string): number =>
  Object.hasOwn(refusalStatuses, code) ? refusalStatuses[code as RefusalCode] : 403;

/**
 * A request was refused. Its JSON form is fit for the client, and `status` for HTTP.
 *
 * @example
 * throw new RefusalError("over_budget", "This month's budget is spent.", { status: 402 });
 */
export class RefusalError<Code extends string = string> extends ActorsError {
  readonly code: Code;
  readonly status: number;
  readonly details: RefusalDetails;

  /** A code of the host's own has status 403, unless it is given another. */
  constructor(
    code: Code,
    message: string,
    { status = statusOf(code), ...details }: RefusalDetails & { status?: number } = {},
    options?: ErrorOptions,
  ) {
    super(message, options);
    // A server throws on a status or a header that it cannot write, and the client gets no answer.
    if (!Number.isInteger(status) || status < 400 || status > 599) {
      throw new ConfigurationError("A refusal's status must be a whole number from 400 to 599.");
    }
    const { retryAfter = 0 } = details;
    if (!Number.isSafeInteger(retryAfter) || retryAfter < 0) {
      throw new ConfigurationError("A refusal's retryAfter must be a whole number of seconds.");
    }
    this.code = code;
    this.status = status;
    this.details = details;
  }

  toJSON(): Refusal {
    return { code: this.code, message: this.message, ...this.details };
  }
}

export class InputError extends RefusalError<
  "malformed_input" | "invalid_input" | "unsupported_version" | "input_too_large"
> {}

export class ConflictError extends RefusalError<
  "run_conflict" | "run_active" | "thread_busy" | "resume_rejected" | "stale_record"
> {}

export class NotFoundError extends RefusalError<"not_found"> {
  constructor(what: string) {
    super("not_found", `No such ${what}.`);
  }
}

/** The store gave no clear answer. The write may have landed; sending the request again is safe. */
export class PersistenceError extends RefusalError<"store_unavailable"> {
  constructor(options?: ErrorOptions) {
    super("store_unavailable", "The run store is unavailable. Try again shortly.", {}, options);
  }
}

/** Thrown by an agent to fail its run with a chosen code. The cause goes to the logger only. */
export class RunError extends ActorsError {
  readonly code: FailureCode;

  constructor(code: FailureCode, options?: ErrorOptions) {
    // Types do not stop a JavaScript host, and the code is stored and published.
    const known =
      typeof code === "string" && Object.hasOwn(failureMessages, code) ? code : "agent_error";
    super(failureMessages[known], options);
    this.code = known;
  }
}

/** Thrown by a tool whose message is meant for the model. Any other error's text is withheld. */
export class ToolError extends ActorsError {}
