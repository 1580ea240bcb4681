import { DOT, NAME, SMALL } from "./geometry.js";
import type { Arrow, Box, Diagram, Label, Point, State } from "./geometry.js";

const CORNER = 7;

const escape = (text: string) => text.replace(/[&<>"]/g, (char) => `&#${char.charCodeAt(0)};`);

const rect = ({ x, y, width, height }: Box, name: string, radius: number) =>
  `<rect class="${name}" x="${x}" y="${y}" width="${width}" height="${height}" rx="${radius}"/>`;

function text({ x, y, width, height, lines }: Label, name: string, leading: number): string[] {
  const left = name === "event" ? x + width / 2 : x;
  const top = y + (height - lines.length * leading) / 2;
  return lines.map((line, index) => {
    const baseline = Math.round(top + (index + 0.76) * leading);
    return `<text class="${name}" x="${left}" y="${baseline}">${escape(line)}</text>`;
  });
}

function drawState(state: State): string {
  const { id, kind, x, y, width, height } = state;
  const inner = { x: x + 3, y: y + 3, width: width - 6, height: height - 6 };
  return [
    `<g class="state ${kind}" data-state="${escape(id)}">`,
    rect(state, "box", 9),
    kind === "final" ? rect(inner, "ring", 6) : "",
    ...text(state.name, "name", NAME.leading),
    ...text(state.notes, "note", SMALL.leading),
    "</g>",
  ].join("");
}

const distance = (a: Point, b: Point) => Math.hypot(b.x - a.x, b.y - a.y);

function toward(from: Point, to: Point, length: number): Point {
  const share = length / distance(from, to);
  return { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share };
}

const at = ({ x, y }: Point) => `${+x.toFixed(1)} ${+y.toFixed(1)}`;

function roundedLine(points: Point[]): string {
  const corners = points.slice(1, -1).map((corner, index) => {
    const [before, after] = [points[index]!, points[index + 2]!];
    const radius = Math.min(CORNER, distance(before, corner) / 2, distance(corner, after) / 2);
    return `L${at(toward(corner, before, radius))}Q${at(corner)} ${at(toward(corner, after, radius))}`;
  });
  return `M${at(points[0]!)}${corners.join("")}L${at(points.at(-1)!)}`;
}

/** Drawn as a path, since a marker would not take the colour of a lit arrow. */
function head(before: Point, tip: Point): string {
  const base = toward(tip, before, 8);
  const [dx, dy] = [(tip.y - base.y) / 2, (base.x - tip.x) / 2];
  return `M${at(tip)}L${at({ x: base.x + dx, y: base.y + dy })}L${at({ x: base.x - dx, y: base.y - dy })}Z`;
}

function drawArrow({ from, to, events, points: given, label }: Arrow): string {
  const points = given.filter(
    (point, index) => index === 0 || distance(point, given[index - 1]!) > 0,
  );
  const dot = toward(points[0]!, points[1]!, -DOT / 2);
  return [
    `<g class="arrow"${from ? ` data-from="${escape(from)}"` : ""} data-to="${escape(to)}">`,
    from ? "" : `<circle class="head" cx="${dot.x}" cy="${dot.y}" r="${DOT / 2}"/>`,
    from && !label ? `<title>${escape(events.join("\n"))}</title>` : "",
    `<path class="line" d="${roundedLine(points)}"/>`,
    `<path class="head" d="${head(points.at(-2)!, points.at(-1)!)}"/>`,
    ...(label ? [rect(label, "tag", 4), ...text(label, "event", SMALL.leading)] : []),
    "</g>",
  ].join("");
}

/** With a `style`, the picture stands alone, on a background of its own. */
export function drawSvg({ id, width, height, states, arrows }: Diagram, style?: string): string {
  const size = `width="${width}" height="${height}" viewBox="0 0 ${width} ${height}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" class="chart" ${size} role="img" aria-label="The ${id} machine">`,
    ...(style
      ? [`<style>\n${style}</style>`, rect({ x: 0, y: 0, width, height }, "paper", 12)]
      : []),
    ...states.map(drawState),
    ...arrows.map(drawArrow),
    "</svg>\n",
  ].join("\n");
}
