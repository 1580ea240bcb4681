import { ConfigurationError } from "./errors.js";

/** An option that is silently ignored, such as a misspelt one, can switch a safeguard off. */
export function refuseUnknown(
  options: object | undefined,
  known: readonly string[],
  of: string,
): void {
  for (const [key, value] of Object.entries(options ?? {})) {
    if (value === undefined || known.includes(key)) continue;
    throw new ConfigurationError(`${of} has no option "${key}". It takes ${known.join(", ")}.`);
  }
}
