import { fetchHandler } from "ag-ui-actors/fetch";
import { Hono } from "hono";
import { compress } from "hono/compress";
import { cors } from "hono/cors";
import { cloneRawRequest } from "hono/request";

export function honoApp(runtime, scope) {
  const app = new Hono();
  app.use(cors({ origin: "https://app.example.com", credentials: true }));
  app.use(compress());
  const handler = fetchHandler(runtime, { basePath: "/api/agent", scope });
  app.all("/api/agent/*", async (c) => handler(await cloneRawRequest(c.req)));
  return app;
}
