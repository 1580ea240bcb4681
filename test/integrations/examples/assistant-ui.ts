import { ExportedMessageRepository } from "@assistant-ui/core";
import { fromAgUiMessages, useAgUiRuntime } from "@assistant-ui/react-ag-ui";
import { DurableAgent } from "ag-ui-actors/client";
import { useMemo } from "react";

export function useThread(url: string, threadId: string) {
  const options = useMemo(() => {
    const agent = new DurableAgent({ url, threadId });
    return { agent, adapters: { history: { load: () => load(agent), append: async () => {} } } };
  }, [url, threadId]);
  return useAgUiRuntime(options);
}

async function load(agent: DurableAgent) {
  await agent.connectAgent();
  // assistant-ui reads open interrupts from the last assistant message.
  const last = agent.messages.findLast(({ role }) => role === "assistant");
  const metadata = { custom: { agui: { interrupts: agent.pendingInterrupts } } };
  const messages = agent.messages.map((each) => (each === last ? { ...each, metadata } : each));
  return { ...ExportedMessageRepository.fromArray(fromAgUiMessages(messages)), state: agent.state };
}
