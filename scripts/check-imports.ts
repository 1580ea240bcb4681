import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

// Fails on a circle of files or of folders. The linter's own check overlooks imports of types.

type Graph = Map<string, Set<string>>;

/** What a folder must never import, beyond what would close a circle. */
const FORBIDDEN: Record<string, string[]> = {
  "src/run": ["src/store", "src/mongodb", "src/delivery"],
};

const files = ["machines", "schema", "src"].flatMap((root) =>
  readdirSync(root, { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".ts"))
    .map((name) => join(root, name)),
);

const importsOf = (file: string) =>
  [...readFileSync(file, "utf8").matchAll(/(?:from |import\()"(\.[^"]+)\.js"/g)].map(([, path]) =>
    join(dirname(file), `${path}.ts`),
  );

/** A file that sits directly in `src` counts as a folder of its own. */
const folderOf = (file: string) =>
  file
    .split("/")
    .slice(0, file.startsWith("src/") ? 2 : 1)
    .join("/");

function graphOf(nameOf: (file: string) => string): Graph {
  const graph: Graph = new Map(files.map((file) => [nameOf(file), new Set()]));
  for (const file of files) {
    for (const target of importsOf(file).map(nameOf))
      if (target !== nameOf(file)) graph.get(nameOf(file))!.add(target);
  }
  return graph;
}

function circlesIn(graph: Graph): string[] {
  const circles: string[] = [];
  const visited = new Set<string>();
  function visit(node: string, path: string[]): void {
    if (path.includes(node)) circles.push([...path.slice(path.indexOf(node)), node].join(" -> "));
    if (visited.has(node)) return;
    visited.add(node);
    for (const next of graph.get(node) ?? []) visit(next, [...path, node]);
  }
  for (const node of graph.keys()) visit(node, []);
  return circles;
}

const folders = graphOf(folderOf);
const faults = [
  ...[...circlesIn(graphOf((file) => file)), ...circlesIn(folders)].map(
    (circle) => `Circle: ${circle}`,
  ),
  ...Object.entries(FORBIDDEN).flatMap(([from, targets]) =>
    targets
      .filter((target) => folders.get(from)!.has(target))
      .map((target) => `${from} imports ${target}`),
  ),
];
for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
