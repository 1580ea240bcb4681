/** Says which option is unknown, if any. One that is silently ignored can switch a safeguard off. */
export function unknownOption(
  options: object | undefined,
  known: readonly string[],
  of: string,
): string | undefined {
  const [key] =
    Object.entries(options ?? {}).find(
      ([key, value]) => value !== undefined && !known.includes(key),
    ) ?? [];
  return key === undefined
    ? undefined
    : `${of} has no option "${key}". It takes ${known.join(", ")}.`;
}
