export * from "./interrupt.js";
export * from "./invoke.js";
export * from "./run.js";
export * from "./step.js";
export * from "./text.js";
export * from "./tool.js";
