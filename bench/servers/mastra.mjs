import { Mastra } from "@mastra/core";
import { Agent } from "@mastra/core/agent";
import { createDurableAgent } from "@mastra/core/agent/durable";
import { InMemoryServerCache } from "@mastra/core/cache";
import { MongoDBStore } from "@mastra/mongodb";
import { model, SYSTEM } from "../model/model.mjs";
import { writeRuns } from "./bare.mjs";

export async function serve(server, { database }) {
  const storage = new MongoDBStore({ id: "bench", uri: database.uri, dbName: database.name });
  const agent = createDurableAgent({
    agent: new Agent({ id: "orders", name: "Orders", instructions: SYSTEM, model }),
    // With the default of 1,000 entries, it evicts live runs and loses deltas at 2,000 streams.
    cache: new InMemoryServerCache({ maxSize: 100_000 }),
  });
  const mastra = new Mastra({ agents: { agent }, storage });
  await mastra.getStorage().init();

  async function* textEvents(messages) {
    const { output, runId: messageId, cleanup } = await agent.stream(messages.at(-1).content);
    for await (const { type, payload } of output.fullStream) {
      if (type === "text-delta")
        yield { type: "TEXT_MESSAGE_CONTENT", messageId, delta: payload.text };
      else if (type === "error") throw payload.error;
    }
    cleanup();
  }

  server.on("request", writeRuns(textEvents));
}
