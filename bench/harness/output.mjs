import { mkdir, writeFile } from "node:fs/promises";
import { join, relative } from "node:path";

export const ROOT = join(import.meta.dirname, "..", "..");

/** Writes a JSON file under .cache/bench, and returns its path. */
export async function saveJson(name, value) {
  const directory = join(ROOT, ".cache", "bench");
  await mkdir(directory, { recursive: true });
  await writeFile(join(directory, name), JSON.stringify(value));
  return relative(process.cwd(), join(directory, name));
}
