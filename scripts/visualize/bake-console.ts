// Follows tsc: puts the console's finished page in the place of the module that bundles it.
import { rmSync, writeFileSync } from "node:fs";
import { consolePage } from "../../src/inspect/console/page.js";

const built = new URL("../../dist/src/inspect/", import.meta.url);
const page = JSON.stringify(await consolePage());

writeFileSync(
  new URL("console/page.js", built),
  `export const consolePage = async () => (${page});\n`,
);
for (const file of ["bundle.js", "bundle.d.ts"]) rmSync(new URL(file, built), { force: true });
