import { nodeHandler } from "ag-ui-actors/node";
import compression from "compression";
import cors from "cors";
import express from "express";

export function expressApp(runtime, scope) {
  const app = express();
  app.use(cors({ origin: "https://app.example.com", credentials: true }));
  app.use(compression());
  app.use(express.json({ limit: runtime.limits.bodyBytes }));
  app.use("/api/agent", nodeHandler(runtime, { scope }));
  return app;
}
