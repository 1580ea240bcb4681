import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { LLMock } from "@copilotkit/aimock";
import { createOpenAI as createOpenAIV3 } from "openai-v3";
import { onTestFinished } from "vitest";

export const providers = {
  "OpenAI Chat": (settings) => createOpenAI(settings).chat("gpt-4o"),
  "OpenAI Responses": (settings) => createOpenAI(settings).responses("gpt-5"),
  "OpenAI Chat (v3)": (settings) => createOpenAIV3(settings).chat("gpt-4o"),
  "OpenAI Responses (v3)": (settings) => createOpenAIV3(settings).responses("gpt-5"),
  Anthropic: (settings) => createAnthropic(settings).messages("claude-sonnet-4-5"),
};

/** A real provider package, talking to a mock of its API. `requests` are the bodies that it sent. */
export async function mockedModel(provider, alter = (response) => response) {
  const mock = await LLMock.create({ chunkSize: 4, logLevel: "silent" });
  onTestFinished(() => mock.stop());
  const requests = [];
  const model = providers[provider]({
    baseURL: `${mock.url}/v1`,
    apiKey: "sk-SECRET",
    async fetch(url, init) {
      requests.push(JSON.parse(init.body));
      return alter(await fetch(url, init));
    },
  });
  return { mock, model, requests };
}
