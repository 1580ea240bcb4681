import { BuiltInAgent, CopilotRuntime, type IdentifyUserCallback } from "@copilotkit/runtime/v2";
import type { Runtime } from "ag-ui-actors";
import { copilotRunner } from "ag-ui-actors/copilotkit";

export function durable(runtime: Runtime, agent: BuiltInAgent, identifyUser: IdentifyUserCallback) {
  const runner = copilotRunner(runtime);
  return new CopilotRuntime({ runner, agents: { default: agent }, identifyUser });
}
