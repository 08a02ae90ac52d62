// A route's phases from left to right, with what follows what and what can go back.

/** @import { Counts } from "./states.js" */
/** @import { Phase } from "./types.js" */
import { createButton, createElement, createSvgElement } from "./dom.js";
import { createIcon } from "./icons.js";
import {
  describeCounts,
  formatStatusCount,
  renderProgressBar,
  STATUS_PRECEDENCE,
} from "./states.js";

const WIDTH = 148;
const GAP_X = 36;
const GAP_Y = 12;
const TOP = 36;
/** With more phases side by side than this, nodes omit their line of text. */
const MAX_EXPANDED_LANES = 2;
const HEIGHTS = { roomy: 58, dense: 36 };

/** @typedef {{x: number, y: number, height: number}} Box */

/**
 * Puts each phase one column after its last predecessor, in the nearest free lane.
 * @param {Phase[]} phases
 * @returns {Box[]}
 */
function computeLayout(phases) {
  /** @type {{column: number, lane: number}[]} */
  const positions = [];
  for (const { after } of phases) {
    const column = Math.max(-1, ...after.map((before) => positions[before].column)) + 1;
    let lane = after.length > 0 ? Math.min(...after.map((before) => positions[before].lane)) : 0;
    while (positions.some((position) => position.column === column && position.lane === lane))
      lane++;
    positions.push({ column, lane });
  }
  const height = positions.some(({ lane }) => lane >= MAX_EXPANDED_LANES)
    ? HEIGHTS.dense
    : HEIGHTS.roomy;
  return positions.map(({ column, lane }) => ({
    x: column * (WIDTH + GAP_X),
    y: TOP + lane * (height + GAP_Y),
    height,
  }));
}

/**
 * An edge that passes other columns runs in the gap beneath its lane.
 * @param {Box} from
 * @param {Box} to
 */
function drawForwardEdge(from, to) {
  const [x, y, endY] = [from.x + WIDTH, from.y + from.height / 2, to.y + to.height / 2];
  const bend = (/** @type {number} */ rise) =>
    `c${GAP_X / 2} 0 ${GAP_X / 4} ${rise} ${GAP_X - 8} ${rise}h6`;
  const gutter = from.y + from.height + GAP_Y / 2;
  const path =
    to.x - x > GAP_X ? `${bend(gutter - y)}H${to.x - GAP_X}${bend(endY - gutter)}` : bend(endY - y);
  return createSvgElement("path", { d: `M${x} ${y}${path}m-4-4l4 4l-4 4` });
}

/**
 * Longer back edges are drawn higher, so they nest.
 * @param {Box} from
 * @param {Box} to
 */
function drawBackEdge(from, to) {
  const span = Math.round((from.x - to.x) / (WIDTH + GAP_X));
  const [x, endX] = [from.x + WIDTH / 2 + 16, to.x + WIDTH / 2 - 16];
  const top = Math.min(from.y, to.y) - Math.min(8 + span * 9, TOP - 2);
  const line = `M${x} ${from.y}V${top + 8}q0-8-8-8H${endX + 8}q-8 0-8 8V${to.y - 2}`;
  const head = `M${endX - 4} ${to.y - 6}l4 4l4-4`;
  return createSvgElement(
    "g",
    { class: "back" },
    createSvgElement("path", { d: line, class: "dashed" }),
    createSvgElement("path", { d: head }),
  );
}

/**
 * @param {Phase[]} phases
 * @param {Counts[]} counts For each phase, over the subjects that are shown.
 * @param {number} current The phase to mark, or -1.
 * @param {(phase: number) => void} onSelect
 */
export function renderGraph(phases, counts, current, onSelect) {
  const boxes = computeLayout(phases);
  const edges = phases.flatMap(({ after, back_to }, index) => [
    ...after.map((before) => drawForwardEdge(boxes[before], boxes[index])),
    ...back_to.map((target) => drawBackEdge(boxes[index], boxes[target])),
  ]);
  const nodes = phases.map(({ id, title, kind, role, seal, after, back_to }, index) => {
    const total = Object.values(counts[index]).reduce((sum, number) => sum + number, 0);
    const status = STATUS_PRECEDENCE.find((known) => counts[index][known] > 0) ?? "skipped";
    const finished = counts[index].done + counts[index].skipped;
    const summary =
      status === "waiting" && finished > 0
        ? formatStatusCount(finished, "finished")
        : formatStatusCount(counts[index][status], status);
    const state = total === 1 ? status : summary;
    const names = (/** @type {number[]} */ others) =>
      others.map((other) => phases[other].id).join(", ");
    const about = [
      title ?? id,
      role ? `${kind} for ${role}` : kind,
      describeCounts(counts[index]),
      after.length > 0 && `after ${names(after)}`,
      back_to.length > 0 && `can send back ${names(back_to)}`,
      seal && "seals",
    ];
    const node = createButton(
      {
        class: `node ${status}`,
        title: about.filter(Boolean).join("\n"),
        "aria-pressed": String(index === current),
        "data-key": id,
        tabindex: index === Math.max(current, 0) ? 0 : -1,
      },
      () => onSelect(index),
      createElement(
        "span",
        "name",
        createIcon(kind),
        createElement("b", "", id),
        seal && createIcon("seal"),
      ),
      boxes[index].height === HEIGHTS.roomy &&
        createElement("span", "state", total > 0 ? state : kind),
      renderProgressBar(counts[index]),
    );
    const { x, y, height } = boxes[index];
    Object.assign(node.style, {
      left: `${x}px`,
      top: `${y}px`,
      width: `${WIDTH}px`,
      height: `${height}px`,
    });
    return node;
  });
  const width = Math.max(...boxes.map(({ x }) => x)) + WIDTH;
  const height = Math.max(...boxes.map((box) => box.y + box.height)) + GAP_Y;
  const element = createElement(
    "div",
    "drawing",
    createSvgElement("svg", { width, height, "aria-hidden": "true" }, ...edges),
    nodes,
  );
  element.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    nodes[nodes.indexOf(/** @type {HTMLButtonElement} */ (event.target)) + step]?.focus();
  });
  return element;
}
