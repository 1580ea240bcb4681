import { number } from "./format.mjs";

const WIDTH = 760;
const LABELS = 205;
const LONGEST_BAR = 485;
const ROW = 22;

// The chart has its own background: an image cannot know the theme of the page that shows it.
const STYLE = `
  text { font: 13px system-ui, sans-serif; fill: #1f2328 }
  .card { fill: #fff; stroke: #d0d7de }
  .title { font-size: 15px; font-weight: 600 }
  .note { fill: #59636e; font-size: 13px; font-weight: 400 }
  .ours text { font-weight: 600 }
  .ours rect { fill: #0969da }
  .peer rect { fill: #8c959f }
  .floor rect { fill: #d0d7de }
  @media (prefers-color-scheme: dark) {
    text { fill: #f0f6fc }
    .card { fill: #0d1117; stroke: #3d444d }
    .note { fill: #9198a1 }
    .ours rect { fill: #4493f8 }
    .floor rect { fill: #3d444d }
  }
`;

/** Panels of horizontal bars, cheapest first, each panel on its own linear scale from zero. */
export function barChart(title, panels) {
  const shapes = [];
  let y = 0;
  for (const panel of panels) {
    y += 34;
    shapes.push(
      `<text class="title" x="20" y="${y}">${panel.title} <tspan class="note" dx="6">${panel.note}</tspan></text>`,
    );
    y += 4;
    const bars = panel.bars.toSorted((a, b) => a.value - b.value);
    for (const { label, role, value } of bars) {
      const length = Math.round((LONGEST_BAR * value) / bars.at(-1).value);
      y += ROW;
      shapes.push(
        `<g class="${role}"><text x="${LABELS - 10}" y="${y}" text-anchor="end">${label}</text>` +
          `<rect x="${LABELS}" y="${y - 12}" width="${length}" height="15" rx="2"/>` +
          `<text x="${LABELS + length + 6}" y="${y}">${number(value)}</text></g>`,
      );
    }
    y += 6;
  }
  const height = y + 16;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">
<title>${title}</title>
<style>${STYLE}</style>
<rect class="card" x="0.5" y="0.5" width="${WIDTH - 1}" height="${height - 1}" rx="8"/>
${shapes.join("\n")}
</svg>
`;
}
