import { ConfigurationError } from "./errors.js";
import { unknownOption } from "./unknown-option.js";

/** Apart from `unknownOption`, since the server's errors would bring zod into a browser's bundle. */
export function refuseUnknown(...options: Parameters<typeof unknownOption>): void {
  const problem = unknownOption(...options);
  if (problem) throw new ConfigurationError(problem);
}
