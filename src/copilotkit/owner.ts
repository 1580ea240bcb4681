/**
 * The scope of CopilotKit's owner. A user's id is its own scope, so that the runtime's other routes
 * reach the same threads. The rest start with NUL, which CopilotKit refuses in an id.
 */
export function scopeOf(ownerId: string | undefined): string {
  if (ownerId === undefined) return "\0server";
  if (ownerId === "") return "\0anonymous";
  return ownerId.startsWith("\0") ? `\0${ownerId}` : ownerId;
}
