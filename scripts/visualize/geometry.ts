export interface Point {
  x: number;
  y: number;
}

export interface Box extends Point {
  width: number;
  height: number;
}

/** Lines of text, and the space that they take. */
export interface Label extends Box {
  lines: string[];
}

export interface State extends Box {
  id: string;
  kind: "atomic" | "compound" | "final";
  name: Label;
  notes: Label;
}

/** Every transition between two states. One with no `from` marks an initial state. */
export interface Arrow {
  from?: string;
  to: string;
  events: string[];
  points: Point[];
  label?: Label;
}

export interface Diagram {
  id: string;
  width: number;
  height: number;
  states: State[];
  arrows: Arrow[];
}

/** Text is monospaced, so its size is known without a font. These follow chart.css. */
export const NAME = { advance: 8.45, leading: 18 };
export const SMALL = { advance: 7.25, leading: 15 };
export const DOT = 10;

const overlap = (a: Box, b: Box) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

const contains = (outer: Box, inner: Box) =>
  outer.x < inner.x &&
  outer.y < inner.y &&
  inner.x + inner.width < outer.x + outer.width &&
  inner.y + inner.height < outer.y + outer.height;

export const passesThrough = ({ points }: Arrow, box: Box) =>
  points.slice(1).some((end, index) => {
    const start = points[index]!;
    const [x, y] = [Math.min(start.x, end.x), Math.min(start.y, end.y)];
    const [width, height] = [Math.abs(end.x - start.x), Math.abs(end.y - start.y)];
    return overlap(box, { x, y, width, height });
  });

/** Each place where a label meets another label, a state's border or an arrow not its own. */
export function collisions({ states, arrows }: Diagram): string[] {
  const labels = [
    ...states.flatMap(({ name, notes }) => [name, notes]),
    ...arrows.map(({ label }) => label),
  ].filter((label): label is Label => Boolean(label?.lines.length));

  return labels.flatMap((label, index) => {
    const crossed = [
      ...labels
        .slice(index + 1)
        .filter((other) => overlap(label, other))
        .map(({ lines }) => `"${lines[0]}"`),
      ...states
        .filter((state) => overlap(label, state) && !contains(state, label))
        .map(({ id }) => `the border of ${id}`),
      ...arrows
        .filter((arrow) => arrow.label !== label && passesThrough(arrow, label))
        .map(({ to }) => `an arrow to ${to}`),
    ];
    return crossed.map((what) => `"${label.lines[0]}" crosses ${what}`);
  });
}
