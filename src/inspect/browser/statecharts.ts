import interrupt from "../../../visualizations/live/interrupt.svg";
import run from "../../../visualizations/live/run.svg";
import step from "../../../visualizations/live/step.svg";
import text from "../../../visualizations/live/text.svg";
import tool from "../../../visualizations/live/tool.svg";
import type { Actors } from "./actors.js";
import { h, render } from "./dom.js";
import type { Trail } from "./trail.js";
import "./chart.css";
import "./statecharts.css";

const MOST_CHOICES = 12;

const isWithin = (state: string, ancestor: string) => `${state}.`.startsWith(`${ancestor}.`);

/** A state's id without its machine's, as a trail names it. */
const pathIn = (id = "") => id.slice(id.indexOf(".") + 1);

function light(svg: Element, trail: Trail | undefined): void {
  const visited = [...(trail?.visited ?? [])];
  const wasIn = (path: string) => visited.some((state) => isWithin(state, path));
  for (const node of svg.querySelectorAll<SVGElement>(".state")) {
    const path = pathIn(node.dataset.state);
    node.classList.toggle("current", trail !== undefined && isWithin(trail.state, path));
    node.classList.toggle("visited", wasIn(path));
    node.dataset.tone = path.split(".").at(-1);
  }
  const arrows = [...svg.querySelectorAll<SVGElement>(".arrow[data-from]")];
  const taken = trail?.moves.map(({ from, to }) => {
    const matching = arrows.filter(
      ({ dataset }) => isWithin(from, pathIn(dataset.from)) && isWithin(to, pathIn(dataset.to)),
    );
    return matching.at(-1);
  });
  for (const arrow of arrows) arrow.classList.toggle("taken", taken?.includes(arrow) ?? false);
}

/** One machine's picture, lit for one of its actors: the newest, unless the reader picks another. */
function createChart(machine: keyof Actors, markup: string) {
  const svg = new DOMParser().parseFromString(markup, "image/svg+xml").documentElement;
  const caption = h("figcaption", {});
  const element = h("figure", { "data-machine": machine }, caption, svg);
  let picked: number | undefined;

  function show(trails: Trail[]): void {
    if (picked !== undefined && picked >= trails.length) picked = undefined;
    const index = picked ?? (machine === "run" ? 0 : trails.length - 1);
    const trail = trails[index];
    const choice = ({ label }: Trail, each: number) => {
      const onclick = () => {
        picked = each;
        show(trails);
      };
      return h(
        "button",
        { "aria-pressed": String(each === index), "data-key": `${each}`, onclick },
        label,
      );
    };
    const isNamed = machine === "tool" || trails.length > 1;
    render(caption, h("h3", {}, machine), isNamed && trails.map(choice).slice(-MOST_CHOICES));
    element.classList.toggle("unused", !trail);
    svg.setAttribute("aria-label", `The ${machine} machine: ${trail?.state ?? "not started"}`);
    light(svg, trail);
  }
  return { machine, element, show };
}

/** The five machines, with each one's current state lit and its way there traced. */
export function createStatecharts() {
  const columns = [
    [createChart("run", run), createChart("step", step), createChart("text", text)],
    [createChart("tool", tool), createChart("interrupt", interrupt)],
  ];
  return {
    element: h(
      "div",
      { class: "statecharts" },
      columns.map((charts) =>
        h(
          "div",
          {},
          charts.map(({ element }) => element),
        ),
      ),
    ),
    show(actors: Actors): void {
      for (const { machine, show } of columns.flat()) show(actors[machine]);
    },
  };
}
