import { execFile } from "node:child_process";
import { appendFileSync, cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import * as exported from "ag-ui-actors/machines";
import { describe, expect, onTestFinished, test } from "vitest";
import { createMachine, StateMachine } from "xstate";
import { collisions } from "../../scripts/visualize/geometry.js";
import { layOut } from "../../scripts/visualize/layout.js";

const machines = Object.values(exported).filter((value) => value instanceof StateMachine);
const read = (file: string) => readFileSync(`visualizations/${file}`, "utf8");
const nodesOf = (node) => [node, ...Object.values(node.states).flatMap(nodesOf)];

// The actions that start and stop a timer are functions, made anew for each machine.
const named = (actions) => actions.map((action) => action.type ?? action);

const behaviourOf = (machine) =>
  nodesOf(machine.root).map((node) => ({
    id: node.id,
    type: node.type,
    tags: node.tags,
    initial: node.config.initial,
    entry: named(node.entry),
    exit: named(node.exit),
    transitions: [...node.transitions.values(), node.always ?? []].flat().map((transition) => ({
      event: transition.eventType,
      guard: transition.guard,
      actions: transition.actions,
      targets: transition.target?.map(({ id }) => id),
    })),
  }));

describe.each(machines)("the $id machine", (machine) => {
  test("is rebuilt from its JSON with every state, transition, guard and action", () => {
    const rebuilt = createMachine(JSON.parse(read(`${machine.id}.json`)));
    expect(behaviourOf(rebuilt)).toEqual(behaviourOf(machine));
  });

  test("has each state drawn, and described in the docs", () => {
    const page = readFileSync("docs/machines.md", "utf8");
    const section = page.split(/^## /m).find((part) => part.startsWith(`${machine.id}\n`));
    for (const { id, key } of nodesOf(machine.root).slice(1)) {
      expect(read(`${machine.id}.svg`)).toContain(`data-state="${id}"`);
      expect(section).toContain(`\`${key}\``);
    }
  });
});

test("the check names a picture that was changed and one that has no machine, and no other", async () => {
  const out = mkdtempSync(join(tmpdir(), "visualizations-"));
  onTestFinished(() => rmSync(out, { recursive: true }));
  cpSync("visualizations", out, { recursive: true });
  appendFileSync(join(out, "run.svg"), " ");
  writeFileSync(join(out, "gone.json"), "{}");
  const args = ["--import", "tsx", "scripts/visualize/main.ts", "--check", "--out", out];
  await expect(promisify(execFile)(process.execPath, args)).rejects.toMatchObject({
    code: 1,
    stderr: "visualizations is out of date (run.svg, gone.json). Run: npm run visualize\n",
  });
});

test("a label is caught on another label, on a border and on another arrow", async () => {
  const diagram = await layOut(exported.textMachine, true);
  expect(collisions(diagram)).toEqual([]);
  const [moved, other] = diagram.arrows.filter(({ label }) => label);
  const movedTo = ({ x, y }) => {
    Object.assign(moved.label, { x: x - 4, y: y - 4 });
    return collisions(diagram).join();
  };
  expect(movedTo(other.label)).toContain(`crosses "${other.label.lines[0]}"`);
  expect(movedTo(diagram.states[0])).toContain(`crosses the border of ${diagram.states[0].id}`);
  expect(movedTo(other.points[0])).toContain(`crosses an arrow to ${other.to}`);
});

test("a long name finds room in a compound state that arrows enter", async () => {
  const inner = { initial: "a", states: { a: {}, b: {}, c: {} } };
  const name = "aCompoundStateWithAVeryLongName";
  const start = { on: { a: `${name}.a`, b: `${name}.b`, c: `${name}.c` } };
  const machine = createMachine({ id: "m", initial: "start", states: { start, [name]: inner } });
  expect(collisions(await layOut(machine, false))).toEqual([]);
});
