import { createHash } from "node:crypto";

export interface Page {
  headers: Record<string, string>;
  body: string;
}

interface Parts {
  title: string;
  style: string;
  script: string;
  /** The one origin that the page may frame. */
  frames?: string;
}

const hashOf = (text: string) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

/** A page in one response, which can run only its own script and talk only to its own origin. */
export function inlinePage({ title, style, script, frames = "'none'" }: Parts): Page {
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    "connect-src 'self'",
    "img-src data:",
    `frame-src ${frames}`,
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ];
  return {
    headers: {
      "Content-Type": "text/html; charset=utf-8",
      "Content-Security-Policy": policy.join("; "),
      "Cache-Control": "no-store",
      "Referrer-Policy": "same-origin",
      "X-Content-Type-Options": "nosniff",
    },
    body: `<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<link rel="icon" href="data:,">
<style>${style}</style>
<body><script type="module">${script}</script></body>
</html>`,
  };
}
