export { copilotRunner, type CopilotRunner, type CopilotRunnerOptions } from "./runner.js";
