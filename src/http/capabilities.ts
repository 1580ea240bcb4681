import type { AgentCapabilities } from "@ag-ui/core";
import type { Runtime } from "../runtime/api.js";
import { protobuf } from "./encoding.js";

const socketEndpoints = new WeakMap<object, number>();

/** Records that a runtime gained or lost a WebSocket endpoint. */
export function countSocketEndpoint(runtime: object, change: 1 | -1): void {
  socketEndpoints.set(runtime, (socketEndpoints.get(runtime) ?? 0) + change);
}

/** The runtime's capabilities, with the transports that it can be reached by right now. */
export async function capabilitiesOf<Context>(
  runtime: Runtime<Context>,
): Promise<AgentCapabilities> {
  return {
    ...runtime.capabilities(),
    transport: {
      streaming: true,
      resumable: true,
      websocket: Boolean(socketEndpoints.get(runtime)),
      httpBinary: (await protobuf()) !== undefined,
      pushNotifications: false,
    },
  };
}
