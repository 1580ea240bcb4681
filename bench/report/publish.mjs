import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ROOT } from "../harness/output.mjs";
import { toMarkdown } from "./format.mjs";

const PAGE = join(ROOT, "docs", "performance.md");

/** Replaces what stands between each named section's two markers, and the chart if there is one. */
export async function publish(sections, chart) {
  let page = await readFile(PAGE, "utf8");
  for (const [name, markdown] of Object.entries(sections)) {
    const [open, close] = [`<!-- ${name} -->`, `<!-- /${name} -->`];
    const section = new RegExp(`${open}.*${close}`, "s");
    if (!section.test(page)) throw new Error(`${PAGE} lacks ${open} or ${close}.`);
    page = page.replace(section, () => [open, markdown, close].join("\n\n"));
  }
  await writeFile(PAGE, await toMarkdown([page]));
  if (chart) await writeFile(join(ROOT, "docs", "performance.svg"), chart);
}
