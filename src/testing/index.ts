export { checkStream, type CheckOptions } from "./check-stream.js";
export type { ScriptedPart } from "./script.js";
export {
  scriptedModel,
  type Script,
  type ScriptedModel,
  type ScriptedResponse,
  type ScriptOptions,
} from "./scripted-model.js";
