import { AbstractAgent } from "@ag-ui/client";
import { EventType, type BaseEvent } from "@ag-ui/core";
import { of, type Observable } from "rxjs";
import type { RunSettings } from "../runtime/api.js";

const BYPASSED =
  "This agent runs only through the copilotRunner that made it. Pass that as `runner`, and give suggestions another `providerAgentId`.";

/** Stands for one of the runtime's own agents in CopilotKit's `agents`. The runner never runs it. */
export class OwnAgent<Context> extends AbstractAgent {
  readonly options: RunSettings<Context>;

  constructor(options: RunSettings<Context>) {
    super();
    this.options = options;
  }

  /** CopilotKit's suggestions come this way, with no owner for tools to act as. */
  override run(): Observable<BaseEvent> {
    return of({ type: EventType.RUN_ERROR, message: BYPASSED });
  }

  override clone(): this {
    return Object.assign(super.clone() as this, { options: this.options });
  }

  get hasMiddleware(): boolean {
    return (this as unknown as { middlewares: unknown[] }).middlewares.length > 0;
  }
}
