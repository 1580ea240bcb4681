import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

export const projectPath = (relative) =>
  fileURLToPath(new URL(`../../${relative}`, import.meta.url));

export const readPage = (page) => readFileSync(projectPath(page), "utf8");

/** A folder inside the project, so that packages resolve from it. It goes when the test ends. */
export function scratchFolder() {
  mkdirSync(projectPath(".cache"), { recursive: true });
  const folder = mkdtempSync(projectPath(".cache/examples-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Writes each TypeScript block of a page to a file. `output` is a text block that follows it. */
export function writeExamples(page, folder = scratchFolder()) {
  const blocks = readPage(page).matchAll(/^```ts\n([^]*?)^```(?:\n\n```text\n([^]*?)^```)?/gm);
  return [...blocks].map(([, code, output], index) => {
    const file = `${folder}/${page.replace(/\W/g, "-")}-${index}.ts`;
    writeFileSync(file, code!);
    return { code: code!, output, file };
  });
}
