export { DurableAgent, type DurableAgentConfig } from "./agent.js";
export type { ConnectionState, ConnectionStore } from "./status.js";
export { RefusedError } from "./transport.js";
