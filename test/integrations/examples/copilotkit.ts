import { CopilotRuntime, type IdentifyUserCallback } from "@copilotkit/runtime/v2";
import { createCopilotNodeListener } from "@copilotkit/runtime/v2/node";
import type { Runtime } from "ag-ui-actors";
import { copilotRunner } from "ag-ui-actors/copilotkit";

export function copilotListener(runtime: Runtime, identifyUser: IdentifyUserCallback) {
  const runner = copilotRunner(runtime);
  return createCopilotNodeListener({
    basePath: "/api/copilotkit",
    runtime: new CopilotRuntime({ runner, agents: { default: runner.agent() }, identifyUser }),
  });
}
