import { randomUUID } from "node:crypto";
import { DurableAgent } from "ag-ui-actors/client";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { HttpAgent } from "@ag-ui/client";
import { checkStream } from "ag-ui-actors/testing";
import { collect, ofType, refundCall, shop, user } from "../support/app.js";

/** What each kind of client does to the messages that it sends. Any of them falls behind when another acts. */
const kinds = {
  whole: (messages) => messages,
  second: (messages) => messages,
  forgetful: (messages) => messages.slice(-1),
  window: (messages) => messages.slice(-3),
  idless: (messages) => messages.map((message) => ({ ...message, id: "" })),
  durable: undefined,
};

const action = fc.record({
  kind: fc.constantFrom(...Object.keys(kinds)),
  does: fc.constantFrom("say", "say", "pay", "regenerate", "edit", "reload"),
  at: fc.nat(20),
});

const asked = (messages) => messages.filter(({ role }) => role === "user");
const textsOf = (messages) => asked(messages).map(({ content }) => content);

test("clients of every kind send, answer, regenerate and edit on one thread, in any order", async () => {
  let answers = 0;
  const app = await shop({
    script: ({ prompt }) =>
      prompt.at(-1).role === "user" && prompt.at(-1).content[0].text.startsWith("pay")
        ? refundCall(`order ${++answers}`)
        : `answer ${++answers}`,
  });
  const warn = vi.spyOn(console, "warn");
  const seen = { branches: 0, caughtUp: 0, lateAnswers: 0 };

  async function play(actions) {
    const threadId = randomUUID();
    const config = { url: app.url, threadId, headers: { "x-user": "ada" } };
    const clients = Object.fromEntries(
      Object.entries(kinds).map(([kind, rewrite]) => {
        const fetchRewritten = (url, init) => {
          const input = JSON.parse(init.body);
          return fetch(url, {
            ...init,
            body: JSON.stringify({ ...input, messages: rewrite!(input.messages) }),
          });
        };
        return [
          kind,
          rewrite ? new HttpAgent({ ...config, fetch: fetchRewritten }) : new DurableAgent(config),
        ];
      }),
    );
    const reload = async () => {
      const events = await collect(app.runtime.connect({ scope: "ada", threadId }));
      return {
        messages: ofType(events, "MESSAGES_SNAPSHOT")[0].messages,
        isPaused: events.at(-1).outcome.type === "interrupt",
      };
    };
    let before = { messages: [] as any[], isPaused: false };

    for (const [step, { kind, does, at }] of actions.entries()) {
      const client = clients[kind]!;
      if (does === "reload") {
        if (before.messages.length > 0)
          await (client instanceof DurableAgent
            ? client.connectAgent()
            : client.setMessages(before.messages));
        continue;
      }
      const text = `${does} ${step}`;
      const inView = asked(client.messages).filter((own) =>
        before.messages.some(({ id }) => id === own.id),
      );
      // Without ids there is no asking for a branch, and an open approval has to be answered first.
      const target = kind !== "idless" && !before.isPaused && inView[at % inView.length];
      const resume = client.pendingInterrupts.map(({ id }) => ({
        interruptId: id,
        status: "resolved" as const,
      }));
      let kept = before.messages;
      let added: string[] = [];

      if (resume.length > 0) {
        if (!before.isPaused) seen.lateAnswers++;
      } else if (target && (does === "regenerate" || does === "edit")) {
        const upTo = (messages) =>
          messages.slice(
            0,
            messages.findIndex(({ id }) => id === target.id),
          );
        added = [does === "edit" ? text : target.content];
        client.setMessages([...upTo(client.messages), user(added[0], target.id)]);
        // Its own copy of that message may be outdated, and then it is an edit too.
        kept = upTo(before.messages);
        seen.branches++;
        if (kind === "durable" && does === "regenerate")
          added = [before.messages[kept.length].content];
      } else {
        added = [text];
        client.addMessage(user(text));
      }

      const events: any[] = [];
      const [held, calls] = [
        client.messages.map((message) => ({ ...message })),
        app.model.calls.length,
      ];
      await client.runAgent({ resume }, { onEvent: ({ event }) => void events.push(event) });
      checkStream(events, { threadId, history: held });
      const after = await reload();

      const expected = [...textsOf(kept), ...added];
      expect(textsOf(after.messages)).toEqual(expected);
      const keptIds = new Set(kept.map(({ id }) => id));
      expect(after.messages.filter(({ id }) => keptIds.has(id))).toEqual(kept);
      for (const { prompt } of app.model.calls.slice(calls)) {
        expect(asked(prompt).map(({ content }) => content[0].text)).toEqual(expected);
      }
      const shown = (messages) =>
        messages.map(({ role, content, toolCalls }) => [role, content, toolCalls]);
      expect(shown(client.messages)).toEqual(shown(after.messages));
      if (ofType(events, "MESSAGES_SNAPSHOT").length > 0) {
        expect(client.messages).toEqual(after.messages);
        seen.caughtUp++;
      }
      before = after;
    }
  }

  const runs = Number(process.env.PROPERTY_RUNS ?? 60);
  await fc.assert(fc.asyncProperty(fc.array(action, { minLength: 8, maxLength: 16 }), play), {
    seed: 1,
    numRuns: runs,
  });
  expect(new Set(app.refunds).size).toBe(app.refunds.length);
  expect(warn.mock.calls).toEqual([]);
  for (const count of Object.values(seen)) expect(count).toBeGreaterThan(5);
}, 300_000);
