// Decodes the grid's letters, and renders states.

/** @import { Grid, Route, State } from "./types.js" */
import { createElement } from "./dom.js";
import { createIcon } from "./icons.js";

/** @typedef {State | "decision"} Status A state, with a legal decision distinguished from other work. */
/** @typedef {Record<Status, number>} Counts */

/** @type {Record<string, Status>} */
const STATUS_BY_LETTER = {
  w: "waiting",
  k: "skipped",
  r: "ready",
  s: "stale",
  b: "blocked",
  d: "done",
};

/**
 * In order of precedence.
 * @type {Status[]}
 */
export const STATUS_PRECEDENCE = ["blocked", "decision", "stale", "ready", "waiting", "done"];

/** @param {string} letter */
export function decodeStatus(letter) {
  return STATUS_BY_LETTER[letter] ?? "decision";
}

/**
 * Returns the status with the highest precedence among a subject's phases.
 * @param {string} letters
 * @returns {Status}
 */
export function getOverallStatus(letters) {
  const statuses = Array.from(letters, decodeStatus);
  return STATUS_PRECEDENCE.find((status) => statuses.includes(status)) ?? "done";
}

/**
 * @param {Status[]} statuses
 * @returns {Counts}
 */
export function countStatuses(statuses) {
  const counts = { done: 0, skipped: 0, ready: 0, decision: 0, stale: 0, blocked: 0, waiting: 0 };
  for (const status of statuses) counts[status]++;
  return counts;
}

/**
 * @param {Route} route
 * @param {number} row
 * @param {number} phase
 */
export function formatTaskId(route, row, phase) {
  return [route.id, route.subjects[row], route.phases[phase].id].filter(Boolean).join("/");
}

/**
 * @param {Route} route
 * @param {string | undefined} task
 */
export function findCell(route, task) {
  const [first, ...parts] = (task ?? "").split("/");
  const last = parts.pop();
  const row = first === route.id ? route.subjects.indexOf(parts.join("/")) : -1;
  const phase = route.phases.findIndex(({ id }) => id === last);
  return row < 0 || phase < 0 ? null : { row, phase };
}

/**
 * The decisions that await an answer, in the order of work.
 * @param {Grid} grid
 */
export function listDecisions(grid) {
  return grid.routes.flatMap((route) =>
    route.states.flatMap((letters, row) =>
      Array.from(letters.matchAll(/[A-Z]/g), ({ index }) => ({ route, row, phase: index })),
    ),
  );
}

/**
 * @param {Status} status
 * @param {string} text
 */
export function renderPill(status, text = status) {
  return createElement("span", `pill ${status}`, createIcon(status), text);
}

/**
 * @param {number} number
 * @param {string} status
 */
export function formatStatusCount(number, status) {
  return `${number.toLocaleString("en")} ${status === "decision" ? "to decide" : status}`;
}

/** @param {Counts} counts */
export function describeCounts(counts) {
  const present = Object.entries(counts).filter(([, number]) => number > 0);
  return present.map(([status, number]) => formatStatusCount(number, status)).join(", ");
}

/** @param {Counts} counts */
export function renderProgressBar(counts) {
  const parts = Object.entries(counts).map(([status, number]) => {
    const part = createElement("span", status);
    part.style.flexGrow = String(number);
    return number > 0 && part;
  });
  return createElement("span", { class: "bar", "aria-hidden": "true" }, parts);
}
