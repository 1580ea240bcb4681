import { defineConfig } from "vitest/config";
import base from "../../vitest.config.js";

export default defineConfig({
  ...base,
  test: {
    include: ["test/frameworks/*.framework.ts"],
    env: {
      DO_NOT_TRACK: "1",
      LANGGRAPH_CLI_NO_ANALYTICS: "1",
      LANGSMITH_TRACING: "false",
      LOG_LEVEL: "error",
      MASTRA_TELEMETRY_DISABLED: "1",
    },
    testTimeout: 60_000,
    hookTimeout: 120_000,
  },
});
