import { fileURLToPath } from "node:url";

const NODE_24 = fileURLToPath(new URL("../node_modules/node/bin/node", import.meta.url));

/** Every server. `module` exports its `serve`; `path` and `dialect` tell clients how to ask it. */
export const SERVERS = {
  bare: { label: "Bare writer", role: "floor", module: "bare" },
  copilotkit: {
    label: "CopilotKit",
    role: "peer",
    module: "copilotkit",
    path: "/api/copilotkit/agent/default/run",
  },
  tanstack: { label: "TanStack AI", role: "peer", module: "tanstack" },
  "ai-sdk": { label: "AI SDK", role: "peer", module: "ai-sdk", dialect: "ai-sdk" },
  mastra: {
    label: "Mastra, MongoDB",
    role: "peer",
    module: "mastra",
    durable: true,
    execPath: NODE_24,
  },
  memory: { label: "ag-ui-actors, memory", role: "ours", module: "ours" },
  mongodb: { label: "ag-ui-actors, MongoDB", role: "ours", module: "ours", durable: true },
};
