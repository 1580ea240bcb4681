import { CompatibilityBoundary, type AbstractAgent, type Middleware } from "@ag-ui/client";
import type { BaseEvent, RunAgentInput } from "@ag-ui/core";
import { defer, finalize, from, type Observable } from "rxjs";

/** What is needed of an `AbstractAgent`, so that one from another copy of the package fits. */
export interface AgUiAgent {
  run(input: RunAgentInput): { subscribe: unknown };
  clone(): unknown;
  abortRun(): void;
}

export const isAgent = (source: object): source is AgUiAgent => "abortRun" in source;

/**
 * An agent's events, through its own middleware. `runAgent` would do the same, but it also refuses
 * a stream that leaves something open, and rebuilds the whole transcript on every event.
 */
export function eventsOf(agent: AgUiAgent, input: RunAgentInput): Observable<BaseEvent> {
  const { threadId, messages, state } = input;
  const own = Object.assign(agent as AbstractAgent, { threadId, messages, state });
  const { middlewares = [] } = own as unknown as { middlewares?: Middleware[] };
  const chain = [...middlewares, new CompatibilityBoundary()].reduceRight(
    (next, middleware) =>
      Object.create(next, {
        run: { value: (passed: RunAgentInput) => middleware.run(passed, next) },
      }) as AbstractAgent,
    own,
  );
  return defer(() => from(chain.run(input))).pipe(finalize(() => agent.abortRun()));
}
