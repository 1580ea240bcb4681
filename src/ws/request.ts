import { clientFrameSchema, type ClientFrame } from "../../schema/frames.js";
import { InputError } from "../errors.js";

export type SocketRequest =
  | ClientFrame
  | { type: "run"; input: Buffer }
  | { type: "invalid"; error: InputError; isCancel: boolean };

const LONGEST_CONTROL_FRAME = 16 * 1024;

/** A control frame is a small object with a `type` and no `messages`. */
function controlFrame(data: Buffer): { type: unknown } | undefined {
  // The runtime parses a run's input, so most of them are told apart without parsing them twice.
  if (data.length > LONGEST_CONTROL_FRAME || !data.includes('"type"')) return undefined;
  try {
    const value: unknown = JSON.parse(data.toString());
    const isControl = value instanceof Object && "type" in value && !("messages" in value);
    return isControl ? value : undefined;
  } catch {
    return undefined;
  }
}

export function readRequest(data: Buffer): SocketRequest {
  const frame = controlFrame(data);
  if (!frame) return { type: "run", input: data };
  const parsed = clientFrameSchema.safeParse(frame);
  if (parsed.success) return parsed.data;
  const { path, message } = parsed.error.issues[0]!;
  const member = path.join(".");
  const error = new InputError("invalid_input", `${member}: ${message}`, { member });
  return { type: "invalid", error, isCancel: frame.type === "cancel" };
}
