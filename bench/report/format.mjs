import { format } from "prettier";

const NONE = "–";

const digits = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});

/** Each of these shows a dash for a figure that the run did not produce. */
export const number = (value) => (Number.isFinite(value) ? digits.format(value) : NONE);

export const times = (ratio) => (Number.isFinite(ratio) ? `${ratio.toFixed(2)}×` : NONE);

export const megabytes = (bytes) => number(bytes / 1e6);

export const withSpread = (cost) =>
  cost?.samples.length > 1
    ? `${number(cost.median)} ±${Math.round(cost.spread * 100)}%`
    : number(cost?.median);

export const verdict = (ratio, met) => (Number.isFinite(ratio) ? (met ? "met" : "missed") : NONE);

export function table(header, rows) {
  if (rows.length === 0) return "";
  const lines = [header, header.map(() => "---"), ...rows];
  return lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

/** Joins paragraphs and tables, with the columns lined up. */
export const toMarkdown = (blocks) => format(blocks.join("\n\n"), { parser: "markdown" });
