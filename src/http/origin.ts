import { RefusalError } from "../errors.js";

/** Reads a request header by its lower-case name. */
export type HeaderReader = (name: string) => string | undefined;

/** Whether a browser sent this for a page of another origin. Other clients send neither header. */
export function isCrossOrigin(header: HeaderReader): boolean {
  const site = header("sec-fetch-site");
  if (site !== undefined) return site !== "same-origin" && site !== "none";
  const origin = header("origin");
  if (origin === undefined) return false;
  // A page cannot set X-Forwarded-Host without a preflight, so it comes from the host's proxy.
  const host = origin.split("://")[1];
  return host === undefined || (host !== header("host") && host !== header("x-forwarded-host"));
}

/**
 * Refuses a POST that another site could have sent with the user's cookies. A browser sends JSON
 * to another origin only after a preflight, which the host's CORS set-up has then allowed.
 */
export function refuseSimplePost(header: HeaderReader, needsBody: boolean): void {
  const type = header("content-type");
  if (type !== undefined && /^application\/json\s*(;|$)/i.test(type)) return;
  if (isCrossOrigin(header)) {
    throw new RefusalError(
      "forbidden_origin",
      "A POST from another origin must have Content-Type: application/json.",
    );
  }
  if (needsBody || type !== undefined) {
    throw new RefusalError("unsupported_media_type", "Content-Type must be application/json.");
  }
}
