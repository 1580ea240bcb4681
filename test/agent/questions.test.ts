import { expect, test } from "vitest";
import { z } from "zod";
import { pausedShop, resultsIn, serve, textOf } from "../support/app.js";

const size = {
  name: "size",
  message: "Which size?",
  schema: z
    .object({ size: z.int().refine((n) => n % 2 === 0) })
    .transform(({ size }) => `EU ${size}`),
};

async function asking(after = () => {}) {
  const app = await serve({
    async agent(run) {
      const answer = await run.answer(size);
      if (!answer) return run.ask(size);
      run.text(answer.status === "answered" ? answer.value : "No size then");
      after();
    },
  });
  const page = app.client();
  return { ...app, page, events: await page.say("Shoes") };
}

test("an agent asks a question and gets the validated answer in the next run", async () => {
  const { page, events } = await asking();
  expect(events.at(-1).outcome.interrupts).toMatchObject([
    { reason: "input_required", message: "Which size?", responseSchema: { required: ["size"] } },
  ]);
  for (const payload of [undefined, { size: "big" }]) {
    await expect(page.answer({ payload })).rejects.toMatchObject({
      status: 409,
      payload: { member: "resume[0].payload" },
    });
  }
  expect(textOf(await page.answer({ payload: { size: 42 } }))).toBe("EU 42");
});

test("a question can be declined, and is asked again if the answer fails a refinement", async () => {
  const { page } = await asking();
  expect((await page.answer({ payload: { size: 41 } })).at(-1).outcome.type).toBe("interrupt");
  expect(textOf(await page.answer({ status: "cancelled" }))).toBe("No size then");
});

test("an answer is passed on once, and cannot be changed", async () => {
  const { page } = await asking(() => {
    throw new Error("after the answer");
  });
  expect(textOf(await page.answer({ payload: { size: 42 } }))).toBe("EU 42");
  await expect(page.answer({ payload: { size: 44 } })).rejects.toMatchObject({ status: 409 });
  const again = await page.answer({ payload: { size: 42 } });
  expect([textOf(again), again.at(-1).outcome.type]).toEqual(["", "interrupt"]);
});

test("a tool asks before it runs, and runs once with the answer", async () => {
  const answers: unknown[] = [];
  const refund = {
    needsApproval: false,
    ask: ({ orderId }) => ({
      message: `Refund ${orderId} how?`,
      schema: z.enum(["card", "voucher"]),
    }),
    execute: (_, { answer }) => `Attempt ${answers.push(answer)}`,
  };
  const app = await pausedShop({ refund });
  expect(app.interrupt).toMatchObject({ message: "Refund A1 how?", toolCallId: "call-1" });
  await app.resume({ payload: "voucher" });
  await app.resume({ payload: "voucher" });
  expect(answers).toEqual(["voucher"]);
  expect(resultsIn(app.model.calls[2]!)).toEqual([["refund", "Attempt 1"]]);
});

test.for([
  ["a schema that JSON Schema cannot state", (run) => run.ask({ ...size, schema: z.date() })],
  [
    "a question in a subagent",
    (run) => run.subagent({ name: "child", messages: "Go" }, (child) => child.ask(size)),
  ],
] as const)("%s fails with unsupported_run_state", async ([, agent]) => {
  const app = await serve({ agent });
  expect((await app.run({})).at(-1).code).toBe("unsupported_run_state");
  expect((await app.runtime.listInterrupts({ scope: "ada" })).interrupts).toEqual([]);
});

test("two interrupts of one id are both asked, under ids that tell them apart", async () => {
  const agent = (run) => ["a", "b"].forEach((reason) => run.interrupt({ id: "i", reason }));
  const { interrupts } = (await (await serve({ agent })).run({})).at(-1).outcome;
  expect(interrupts).toMatchObject([{ id: "i", reason: "a" }, { reason: "b" }]);
  expect(interrupts[1].id).not.toBe("i");
});
