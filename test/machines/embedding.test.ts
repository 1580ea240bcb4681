import { fromRuntime } from "ag-ui-actors/machines";
import { expect, test } from "vitest";
import { assign, createActor, createMachine, waitFor } from "xstate";
import { gate, testRuntime, user } from "../support/app.js";

const ids = { scope: "ada", threadId: "t", runId: "r" };

function host() {
  const goOn = gate();
  let runs = 0;
  const { runtime } = testRuntime({
    async agent(run) {
      runs++;
      run.text("One. ");
      await goOn;
      run.text("Two.");
    },
  });
  const machine = createMachine(
    {
      context: { text: "" },
      initial: "working",
      states: {
        working: {
          invoke: {
            src: "turn",
            input: {
              input: { threadId: "t", runId: "r", messages: [user("Hi", "u")] },
              options: { scope: "ada" },
            },
            onDone: "done",
            onError: "refused",
          },
          on: {
            TEXT_MESSAGE_CONTENT: {
              actions: assign({ text: ({ context, event }) => context.text + event.delta }),
            },
            leave: "left",
          },
        },
        done: {},
        refused: {},
        left: {},
      },
    },
    { actors: { turn: fromRuntime(runtime) } },
  );
  const spoken = (actor) => waitFor(actor, ({ context }: any) => context.text !== "");
  return { runtime, machine, goOn, spoken, runs: () => runs };
}

test.for(["before its first event", "in mid-run", "in mid-run, and restored after the end"])(
  "a host's machine that is persisted %s gets each event once, and the run happens once",
  async (when) => {
    const { runtime, machine, goOn, spoken, runs } = host();
    const first = createActor(machine).start();
    if (when.startsWith("in mid-run")) await spoken(first);
    const snapshot = JSON.parse(JSON.stringify(first.getPersistedSnapshot()));
    first.stop();
    await expect.poll(runs).toBe(1);
    if (when.endsWith("end")) {
      goOn.open();
      await expect.poll(() => runtime.getRun(ids)).toMatchObject({ status: "succeeded" });
    }

    const restored = createActor(machine, { snapshot }).start();
    await spoken(restored);
    goOn.open();
    const { value, context } = await waitFor(restored, (state) => !state.matches("working"));
    expect([value, context.text, runs()]).toEqual(["done", "One. Two.", 1]);
    expect((await runtime.getRun(ids)).status).toBe("succeeded");
  },
);

test("a host's machine that is persisted before the first event, and restored after the end, gets every event", async () => {
  const { runtime, machine, goOn, runs } = host();
  const first = createActor(machine).start();
  const snapshot = JSON.parse(JSON.stringify(first.getPersistedSnapshot()));
  first.stop();
  goOn.open();
  await expect.poll(() => runtime.getRun(ids)).toMatchObject({ status: "succeeded" });
  const restored = createActor(machine, { snapshot }).start();
  const { value, context } = await waitFor(restored, (state) => !state.matches("working"));
  expect([value, context.text, runs()]).toEqual(["done", "One. Two.", 1]);
});

test.for(["at once", "in mid-run"])(
  "leaving the invoking state %s cancels the run",
  async (when) => {
    const { runtime, machine, spoken } = host();
    const actor = createActor(machine).start();
    if (when === "in mid-run") await spoken(actor);
    actor.send({ type: "leave" });
    await expect.poll(() => runtime.getRun(ids)).toMatchObject({ status: "cancelled" });
  },
);
