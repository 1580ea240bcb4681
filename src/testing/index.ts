export { checkStream, type CheckOptions } from "./check-stream.js";
export { storeConformance } from "./conformance/index.js";
export type { ScriptedPart } from "./script.js";
export {
  scriptedModel,
  type Script,
  type ScriptedModel,
  type ScriptedResponse,
  type ScriptOptions,
} from "./scripted-model.js";
