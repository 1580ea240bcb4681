/** The median of some samples, and how far the farthest is from it, as a fraction. */
export function summarize(samples) {
  const sorted = samples.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  const median = (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
  const spread = Math.max(median - sorted[0], sorted.at(-1) - median) / median;
  return { median, spread, samples };
}
