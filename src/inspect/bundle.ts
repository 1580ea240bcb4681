import { fileURLToPath } from "node:url";
import { inlinePage, type Page } from "./page.js";

/** Makes a page of a script and all that it imports. Only a checkout runs this, never the package. */
export async function bundlePage(entry: URL, title: string): Promise<Page> {
  const { build } = await import("esbuild");
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(entry)],
    bundle: true,
    minify: true,
    format: "esm",
    loader: { ".svg": "text" },
    // The package's `sideEffects: false` would drop the style sheets.
    ignoreAnnotations: true,
    outdir: "unwritten",
    write: false,
  });
  const output = (suffix: string) => outputFiles.find(({ path }) => path.endsWith(suffix))!.text;
  return inlinePage({ title, script: output(".js"), style: output(".css") });
}
