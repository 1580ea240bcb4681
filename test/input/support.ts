import { InputError, parseInput } from "ag-ui-actors";

export const user = (content, id = "u1") => ({ id, role: "user", content });

export const request = (members = {}) => ({ threadId: "t", runId: "r", messages: [], ...members });

/** The refusal that a source gets, in the form that a client sees, with its status. */
export function refusalOf(source, options?) {
  try {
    parseInput(source, options);
  } catch (error) {
    if (error instanceof InputError) return { ...error.toJSON(), status: error.status };
    throw error;
  }
  throw new Error("The input was accepted.");
}
