import type {
  AgentRunner,
  AgentRunnerRunRequest,
  AgentRunnerStopRequest,
} from "@copilotkit/runtime/v2";
import { NotFoundError } from "../errors.js";
import { refuseUnknown } from "../options.js";
import { relayAgent, type RelayOptions } from "../relay/relay-agent.js";
import type { AgUiAgent } from "../relay/source.js";
import type { RunOptions, RunReport, RunSettings, Runtime } from "../runtime/api.js";
import { SETTING_NAMES } from "../runtime/settings.js";
import { withParsedDecisions } from "./decisions.js";
import { OwnAgent } from "./own-agent.js";
import { scopeOf } from "./owner.js";
import { runReply, threadReply } from "./replies.js";

// CopilotKit pins its own copies of rxjs and @ag-ui/client, whose classes are not ours by type.
type CopilotAgent = AgentRunnerRunRequest["agent"];
type CopilotEvents = ReturnType<AgentRunner["run"]>;

/** How CopilotKit's agents are relayed. The runtime's own agents decide for themselves. */
export interface CopilotRunnerOptions extends Pick<RelayOptions, "raw"> {
  /** Passes the page's tools on, as CopilotKit's stock runner does. Default: true. */
  frontendTools?: boolean;
}

type AgentArguments<Context> = undefined extends Context
  ? [options?: RunSettings<Context> & { context?: Context }]
  : [options: RunSettings<Context> & { context: Context }];

export interface CopilotRunner<Context = unknown> extends AgentRunner {
  /** An entry for CopilotKit's `agents` that serves the runtime's agent, or the one given here. */
  agent(...options: AgentArguments<Context>): CopilotAgent;
}

/**
 * A `runner` that keeps CopilotKit's threads in the runtime's store.
 *
 * @example
 * const runner = copilotRunner(runtime);
 * new CopilotRuntime({ runner, agents: { default: runner.agent() }, identifyUser });
 */
export function copilotRunner<Context>(
  runtime: Runtime<Context>,
  runnerOptions: CopilotRunnerOptions = {},
): CopilotRunner<Context> {
  refuseUnknown(runnerOptions, ["frontendTools", "raw"], "copilotRunner");
  const { frontendTools = true, raw } = runnerOptions;

  function settingsFor(agent: AgUiAgent): RunSettings<Context> {
    if (!(agent instanceof OwnAgent)) {
      return { agent: relayAgent<Context>(() => agent, { frontendTools, raw }) };
    }
    if (agent.hasMiddleware) {
      runtime.logger.warn({}, "CopilotKit's middleware does not apply to runner.agent().");
    }
    return agent.options;
  }

  async function liveRun({
    threadId,
    ownerId,
    runId,
  }: AgentRunnerStopRequest): Promise<RunReport | undefined> {
    const run = await unlessMissing(runtime.getRun({ scope: scopeOf(ownerId), threadId, runId }));
    return run?.sequence === 0 ? run : undefined;
  }

  return {
    agent(...[options = {}]) {
      refuseUnknown(options, [...SETTING_NAMES, "context", "state"], "runner.agent");
      return new OwnAgent(options) as unknown as CopilotAgent;
    },

    run({ agent, input, ownerId }) {
      const scope = scopeOf(ownerId);
      const sent = agent instanceof OwnAgent ? withParsedDecisions(input) : input;
      const admission = runtime.run(sent, { ...settingsFor(agent), scope } as RunOptions<Context>);
      return runReply(runtime, input, scope, admission) as CopilotEvents;
    },

    connect: ({ threadId, ownerId }) =>
      threadReply(runtime, { scope: scopeOf(ownerId), threadId }) as CopilotEvents,

    isRunning: async (request) => (await liveRun(request)) !== undefined,

    async stop(request) {
      // By the id of the run that was seen live, so that a late stop spares the next one.
      const run = await liveRun(request);
      return (
        run !== undefined && (await unlessMissing(runtime.cancel(run)))?.status === "cancelled"
      );
    },

    // Each owner has thread ids of its own, so none is ever held by another.
    isThreadAccessible: () => true,
  };
}

const unlessMissing = (report: Promise<RunReport>) =>
  report.catch((error: unknown) => {
    if (error instanceof NotFoundError) return undefined;
    throw error;
  });
