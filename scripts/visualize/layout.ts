import Elk, { type ElkExtendedEdge, type ElkNode } from "elkjs";
import type { AnyStateMachine, AnyStateNode } from "xstate";
import { arrowsFrom, descendants, notesOf } from "./describe.js";
import { collisions, DOT, NAME, passesThrough, SMALL } from "./geometry.js";
import type { Arrow, Box, Diagram, State } from "./geometry.js";

const INSET = { x: 12, y: 8 };

/** ELK takes these for each compound state anew. */
const layering = (labelled: boolean) => ({
  "elk.spacing.nodeNode": labelled ? "20" : "12",
  "elk.spacing.edgeNode": "14",
  "elk.spacing.edgeEdge": labelled ? "10" : "8",
  "elk.layered.spacing.nodeNodeBetweenLayers": labelled ? "14" : "22",
  "elk.layered.spacing.edgeNodeBetweenLayers": "14",
  "elk.layered.spacing.edgeEdgeBetweenLayers": "8",
  "elk.layered.nodePlacement.strategy": "NETWORK_SIMPLEX",
  "elk.layered.cycleBreaking.strategy": "DEPTH_FIRST",
});

const rootOptions = {
  "elk.algorithm": "layered",
  "elk.direction": "DOWN",
  "elk.hierarchyHandling": "INCLUDE_CHILDREN",
  "elk.json.shapeCoords": "ROOT",
  "elk.json.edgeCoords": "ROOT",
  "elk.padding": "[top=16,left=16,bottom=16,right=16]",
};

const measure = (lines: string[], { advance, leading }: typeof NAME) => ({
  lines,
  width: Math.ceil(Math.max(0, ...lines.map((line) => line.length)) * advance),
  height: lines.length * leading,
});

function textOf(node: AnyStateNode, labelled: boolean) {
  const name = measure([node.key], NAME);
  const notes = measure(labelled ? notesOf(node) : [], SMALL);
  const width = Math.max(name.width, notes.width) + 2 * INSET.x;
  return { name, notes, width, height: name.height + notes.height + 2 * INSET.y };
}

const boxOf = ({ x = 0, y = 0, width = 0, height = 0 }: Partial<Box>): Box => ({
  x: Math.round(x),
  y: Math.round(y),
  width: Math.round(width),
  height: Math.round(height),
});

const flatten = (node: ElkNode): ElkNode[] => [node, ...(node.children ?? []).flatMap(flatten)];

/** With `nameColumn`, a compound state keeps its children to the right of its name. */
async function place(root: AnyStateNode, labelled: boolean, nameColumn: boolean): Promise<Diagram> {
  const dotBefore = (initial: string) => `start ${initial}`;
  const initialOf = (parent: AnyStateNode) => parent.initial.target[0]!.id;
  const childrenOf = (parent: AnyStateNode): ElkNode[] => [
    { id: dotBefore(initialOf(parent)), width: DOT, height: DOT },
    ...Object.values(parent.states).map((node) => {
      const { width, height } = textOf(node, labelled);
      if (node.type !== "compound") return { id: node.id, width, height };
      const padding = `[top=${height},left=${nameColumn ? width : 14},bottom=14,right=14]`;
      const layoutOptions = { ...layering(labelled), "elk.padding": padding };
      return { id: node.id, children: childrenOf(node), layoutOptions };
    }),
  ];

  const nodes = descendants(root);
  const parents = [root, ...nodes].filter(({ type }) => type === "compound");
  const links: Omit<Arrow, "points">[] = [
    ...parents.map((parent) => ({ to: initialOf(parent), events: [] })),
    ...nodes.flatMap(arrowsFrom),
  ];
  const edges = links.map(({ from, to, events }, index): ElkExtendedEdge => {
    const { width, height } = measure(events, SMALL);
    const layoutOptions = { "elk.edgeLabels.inline": "true" };
    const label = { text: events.join(), width: width + 8, height: height + 2, layoutOptions };
    const labels = labelled && from ? [label] : [];
    return { id: `edge ${index}`, sources: [from ?? dotBefore(to)], targets: [to], labels };
  });
  const graph = await new Elk.default().layout<ElkNode>({
    id: root.id,
    children: childrenOf(root),
    edges,
    layoutOptions: { ...layering(labelled), ...rootOptions },
  });

  const arrows = links.map((link, index): Arrow => {
    const { sections, labels: [label] = [] } = graph.edges![index]!;
    const { startPoint, bendPoints = [], endPoint } = sections![0]!;
    const points = [startPoint, ...bendPoints, endPoint].map(boxOf);
    return { ...link, points, label: label && { ...boxOf(label), lines: link.events } };
  });
  const boxes = new Map(flatten(graph).map((node) => [node.id, boxOf(node)]));
  const states = nodes.map((node): State => {
    const box = boxes.get(node.id)!;
    const { name, notes, width } = textOf(node, labelled);
    // Arrows enter a compound state from above, so its text moves right until it is clear of them.
    const clearing = {
      x: box.x + 6,
      y: box.y + INSET.y,
      width: width - 12,
      height: name.height + notes.height,
    };
    while (arrows.some((arrow) => passesThrough(arrow, clearing))) clearing.x++;
    const { y } = clearing;
    const x = clearing.x + 6;
    const text = { name: { ...name, x, y }, notes: { ...notes, x, y: y + name.height } };
    return { ...box, ...text, id: node.id, kind: node.type as State["kind"] };
  });
  return { ...boxOf(graph), id: root.id, states, arrows };
}

/** Places a machine's states and arrows. Unless `labelled`, the only text is the states' names. */
export async function layOut({ root }: AnyStateMachine, labelled: boolean): Promise<Diagram> {
  const compact = await place(root, labelled, false);
  const diagram = collisions(compact).length === 0 ? compact : await place(root, labelled, true);
  const found = collisions(diagram);
  if (found.length > 0) throw new Error(`In the ${root.id} machine, ${found.join("; ")}.`);
  return diagram;
}
