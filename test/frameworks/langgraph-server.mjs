// LangGraph's own server, on loopback. It keeps its files in the working directory.
import { fileURLToPath } from "node:url";
import { startServer } from "@langchain/langgraph-api/server";

const graphs = { agent: `${fileURLToPath(new URL("graph.ts", import.meta.url))}:graph` };
const { host } = await startServer({
  port: 0,
  host: "127.0.0.1",
  nWorkers: 2,
  cwd: process.cwd(),
  graphs,
});
process.on("disconnect", () => process.exit());
process.send(`http://${host}`);
