export { relayAgent, type RelayOptions, type RelaySource } from "./relay-agent.js";
