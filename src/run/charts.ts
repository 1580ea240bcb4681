import { runMachine } from "../../machines/run.js";
import { stepMachine } from "../../machines/step.js";
import { textMachine } from "../../machines/text.js";
import { toolMachine } from "../../machines/tool.js";
import { Chart } from "./chart.js";

export const charts = {
  run: new Chart(runMachine, { runId: "" }),
  step: new Chart(stepMachine, {}),
  text: new Chart(textMachine, { messageId: "" }),
  tool: new Chart(toolMachine, { toolCallId: "", name: "" }),
};
