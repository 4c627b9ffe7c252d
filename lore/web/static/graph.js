// A small graph that can be dragged and walked. The same nodes always get the same layout.

import { svg } from "./dom.js";

const ROUNDS = 400;
const EDGE_LENGTH = 70;
const MAX_STEP = 8; // how far a node moves for one force in one round
const DRAG_MOVES = 3; // fewer moves of the pointer are a click
const CENTRE_RADIUS = 12;
const RADIUS = 8;
const MUTUAL_RELATIONS = ["contradicts", "relates_to"];

export const relationText = (relation) => relation.replaceAll("_", " ");

export function graph({ node: centre, neighbours, edges: links }, visit) {
  const width = Math.min(680, innerWidth - 60);
  const height = Math.min(Math.max((neighbours.length * 14000) / width, 320), 720);
  const nodeById = startingLayout(centre, neighbours);
  const nodes = [...nodeById.values()];
  const edges = links.map(({ source, relation, target }) => ({ relation, source: nodeById.get(source), target: nodeById.get(target) }));
  settle(nodes, edges);
  fit(nodes, "x", width, width / 7 + 6);
  fit(nodes, "y", height, 38);

  const picture = svg("svg.graph", { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "Linked beliefs" }, arrowhead());
  const place = () => {
    nodes.forEach(placeNode);
    edges.forEach(placeEdge);
  };
  for (const edge of edges) {
    edge.line = edgeLine(edge.relation);
    edge.label = svg("text", edge.relation === "mentions" ? "" : relationText(edge.relation));
    picture.append(edge.line, edge.label);
  }
  for (const node of nodes) {
    node.shape = nodeShape(node, Math.floor(width / 24) + 4, place, visit);
    picture.append(node.shape);
  }
  place();
  return picture;
}

/** Each node starts beyond the one that it was reached from, so that few edges cross. */
function startingLayout(centre, neighbours) {
  const nodeById = new Map([[centre.id, { ...centre, x: 0, y: 0, angle: 0, radius: CENTRE_RADIUS }]]);
  const nearestCount = neighbours.filter((neighbour) => neighbour.hops === 1).length;
  neighbours.forEach((neighbour, index) => {
    const from = nodeById.get(neighbour.edge.source) ?? nodeById.get(neighbour.edge.target);
    const angle = neighbour.hops === 1 ? (2 * Math.PI * index) / nearestCount + 0.3 : from.angle + Math.sin(index * 2.4);
    const x = from.x + EDGE_LENGTH * Math.cos(angle);
    const y = from.y + EDGE_LENGTH * Math.sin(angle);
    nodeById.set(neighbour.id, { ...neighbour, x, y, angle, radius: RADIUS });
  });
  return nodeById;
}

function arrowhead() {
  const geometry = { viewBox: "0 0 10 10", refX: 9, refY: 5, markerWidth: 9, markerHeight: 9, markerUnits: "userSpaceOnUse" };
  return svg("marker", { id: "arrow", orient: "auto-start-reverse", ...geometry }, svg("path", { d: "M0 0 L10 5 L0 10 z" }));
}

function edgeLine(relation) {
  const arrows = { "marker-end": "url(#arrow)", "marker-start": MUTUAL_RELATIONS.includes(relation) && "url(#arrow)" };
  return svg(relation === "mentions" ? "line.mentions" : "line", arrows);
}

function placeNode({ shape, x, y }) {
  shape.setAttribute("transform", `translate(${x} ${y})`);
}

/** A line ends at the rim of each node, where its arrow can be seen. */
function placeEdge({ line, label, source, target }) {
  const angle = Math.atan2(target.y - source.y, target.x - source.x);
  line.setAttribute("x1", source.x + source.radius * Math.cos(angle));
  line.setAttribute("y1", source.y + source.radius * Math.sin(angle));
  line.setAttribute("x2", target.x - target.radius * Math.cos(angle));
  line.setAttribute("y2", target.y - target.radius * Math.sin(angle));
  label.setAttribute("x", (source.x + target.x) / 2);
  label.setAttribute("y", (source.y + target.y) / 2);
}

function nodeShape(node, maxLetters, place, visit) {
  let moves = 0;
  const listeners = {
    pointerdown: (event) => {
      moves = 0;
      group.setPointerCapture(event.pointerId);
    },
    pointermove: (event) => {
      if (!group.hasPointerCapture(event.pointerId)) return;
      moves += 1;
      if (moves < DRAG_MOVES) return;
      const toPicture = group.ownerSVGElement.getScreenCTM().inverse();
      const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(toPicture);
      node.x = point.x;
      node.y = point.y;
      place();
    },
    click: () => moves < DRAG_MOVES && visit(node.id),
    keydown: (event) => event.key === "Enter" && visit(node.id),
  };
  const letters = [...node.text];
  const label = letters.length > maxLetters ? `${letters.slice(0, maxLetters - 1).join("")}…` : node.text;
  const isEntity = node.id.includes(":");
  const group = svg(`g.${node.type}`, { tabindex: 0, role: "link", "aria-label": node.text, ...listeners },
    svg("title", node.text),
    svg("circle", { r: node.radius }),
    svg("text", { y: isEntity ? -16 : node.radius + 15 }, label));
  return group;
}

/** All nodes push each other away, and edges pull. */
function settle(nodes, edges) {
  const repulsion = (distance) => -5000 / distance ** 2;
  const spring = (distance) => (distance - EDGE_LENGTH) / 20;
  for (let round = 0; round < ROUNDS; round++) {
    nodes.forEach((node, index) => {
      for (const other of nodes.slice(index + 1)) pull(node, other, repulsion);
    });
    for (const { source, target } of edges) pull(source, target, spring);
  }
}

/** Moves two nodes towards each other, or apart if the force is negative. */
function pull(first, second, force) {
  const dx = second.x - first.x;
  const dy = second.y - first.y;
  const distance = Math.hypot(dx, dy) || 1;
  const step = Math.max(Math.min(force(distance), MAX_STEP), -MAX_STEP);
  const share = step / distance;
  first.x += dx * share;
  first.y += dy * share;
  second.x -= dx * share;
  second.y -= dy * share;
}

/** Centres and scales the nodes along one axis. */
function fit(nodes, axis, size, margin) {
  const values = nodes.map((node) => node[axis]);
  const low = Math.min(...values);
  const high = Math.max(...values);
  const scale = Math.min((size - 2 * margin) / (high - low || 1), 2.5);
  for (const node of nodes) node[axis] = size / 2 + (node[axis] - (low + high) / 2) * scale;
}
