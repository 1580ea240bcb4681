import { ConfigurationError, RefusalError } from "../errors.js";
import type { RunOptions } from "../runtime/api.js";
import { MAX_TIMER_MS } from "../runtime/settings.js";

/** Who sent a request. A bare scope will do unless the runtime's context has a type. */
export type Caller<Context = unknown> =
  RunOptions<Context> | (undefined extends Context ? string : never) | null | undefined;

export interface TransportOptions<Request, Context = unknown> {
  /** Authenticates a request before its body is read. Without a non-empty scope it gets 401. */
  scope: (request: Request) => Caller<Context> | PromiseLike<Caller<Context>>;
  /** The path of the AG-UI endpoint, which the other routes are under. Default: "/". */
  basePath?: string;
  /** How often an open stream is sent a sign of life. Default: 5 seconds, or 15 on a WebSocket. */
  heartbeatMs?: number;
}

export const TRANSPORT_OPTIONS = ["scope", "basePath", "heartbeatMs"] as const;

/** Bun closes a connection that has been idle for 10 seconds. */
const HEARTBEAT_MS = 5000;

/** Checks what every transport is given. The `basePath` that it returns has no trailing slash. */
export function resolveOptions<Request, Context>(
  options: TransportOptions<Request, Context>,
  defaultHeartbeatMs = HEARTBEAT_MS,
) {
  if (typeof options?.scope !== "function") {
    throw new ConfigurationError("scope must be a function from a request to its user's id.");
  }
  const { scope, basePath = "/", heartbeatMs = defaultHeartbeatMs } = options;
  if (!/^(\/[^?#]*)?$/.test(basePath)) {
    throw new ConfigurationError('basePath must be a path that starts with "/".');
  }
  if (!(heartbeatMs >= 1 && heartbeatMs <= MAX_TIMER_MS)) {
    throw new ConfigurationError(`heartbeatMs must be from 1 to ${MAX_TIMER_MS}.`);
  }

  async function authenticate(request: Request): Promise<RunOptions<Context>> {
    const found = await scope(request);
    const caller = (typeof found === "string" ? { scope: found } : found) as RunOptions<Context>;
    if (typeof caller?.scope === "string" && caller.scope !== "") return caller;
    throw new RefusalError("unauthorized", "The request is not authenticated.");
  }

  return { authenticate, basePath: basePath.replace(/\/+$/, ""), heartbeatMs };
}
