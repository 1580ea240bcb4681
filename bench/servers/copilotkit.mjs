import { BuiltInAgent, CopilotRuntime, InMemoryAgentRunner } from "@copilotkit/runtime/v2";
import { createCopilotNodeListener } from "@copilotkit/runtime/v2/node";
import { textEvents } from "../model/model.mjs";

export function serve(server) {
  // Given a model instead, the agent would go through `streamText` and pay for that too.
  const agent = new BuiltInAgent({
    type: "custom",
    factory: ({ input }) => textEvents(input.messages),
  });
  const runtime = new CopilotRuntime({
    agents: { default: agent },
    runner: new InMemoryAgentRunner(),
    identifyUser: () => ({ id: "shopper", name: "Shopper" }),
  });
  server.on("request", createCopilotNodeListener({ runtime, basePath: "/api/copilotkit" }));
}
