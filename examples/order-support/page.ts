import type { IncomingMessage, ServerResponse } from "node:http";
import { bundlePage } from "../../src/inspect/bundle.js";

// Your own front end has its own build. This one is bundled as the server starts.
const page = await bundlePage(new URL("browser/main.ts", import.meta.url), "Order support");

export function servePage({ url = "" }: IncomingMessage, response: ServerResponse): void {
  if (url.split("?")[0] === "/") response.writeHead(200, page.headers).end(page.body);
  else response.writeHead(404).end();
}
