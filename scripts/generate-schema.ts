// Writes schema/json/ from the zod schemas. With --check, only fails if that would change it.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { z } from "zod";

const source = new URL("../schema/", import.meta.url);
const target = new URL("json/", source);

function render(schema: z.ZodType): string {
  const json = z.toJSONSchema(schema, {
    io: "input",
    unrepresentable: "any",
    override({ zodSchema, jsonSchema }) {
      if (zodSchema instanceof z.ZodDate) jsonSchema.description = "A BSON date";
    },
  });
  return `${JSON.stringify(json, null, 2)}\n`;
}

/** Each schema that a module exports, by file name: `runRecordSchema` is `run-record.json`. */
const wanted = new Map<string, string>();
for (const module of readdirSync(source).filter((name) => name.endsWith(".ts"))) {
  const exported = (await import(new URL(module, source).href)) as Record<string, unknown>;
  for (const [name, schema] of Object.entries(exported)) {
    if (!(schema instanceof z.ZodType)) continue;
    const words = name.replace(/Schema$/, "").split(/(?=[A-Z])/);
    wanted.set(`${words.join("-").toLowerCase()}.json`, render(schema));
  }
}

if (process.argv.includes("--check")) {
  const present = existsSync(target) ? readdirSync(target) : [];
  const stale = [...new Set([...wanted.keys(), ...present])].filter(
    (file) =>
      !present.includes(file) || readFileSync(new URL(file, target), "utf8") !== wanted.get(file),
  );
  if (stale.length > 0) {
    console.error(`schema/json is out of date (${stale.join(", ")}). Run: npm run schema`);
    process.exitCode = 1;
  }
} else {
  rmSync(target, { recursive: true, force: true });
  mkdirSync(target);
  for (const [file, text] of wanted) writeFileSync(new URL(file, target), text);
}
