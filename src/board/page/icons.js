import { createSvgElement } from "./dom.js";

const CIRCLE_PATH = "M8 2.25a5.75 5.75 0 1 0 0 11.5a5.75 5.75 0 0 0 0-11.5";

/** Strokes on a square of 16. Each state has a shape, so none depends on its colour. */
const PATHS = {
  done: "M3.5 8.5l3 3l6-7",
  ready: "M5.5 3.75v8.5L12.25 8z",
  stale: "M13 8a5 5 0 1 1-1.6-3.65M12 1.75v3H9",
  blocked: "M4.25 4.25l7.5 7.5m0-7.5l-7.5 7.5",
  waiting: "M8 7.25a.75.75 0 1 0 0 1.5a.75.75 0 0 0 0-1.5",
  skipped: "M5 8h6",
  decision: "M8 2.25L13.75 8L8 13.75L2.25 8z",
  held: "M3 13l.75-3.25L10.5 3L13 5.5l-6.75 6.75z",
  work: "M4 2.25h5l3 3v8.5H4zM6.5 8h3M6.5 10.75h3",
  action: "M9 2L4 9h3.5L7 14l5-7H8.5z",
  command: "M3 4.5L6.5 8L3 11.5M8.5 12H13",
  seal: "M4 7.25h8v6H4zM5.75 7V5a2.25 2.25 0 0 1 4.5 0v2",
  problem: "M8 2.5l6 10.75H2zM8 6.75v2.5M8 11.25v.01",
  history: `${CIRCLE_PATH}M8 5v3.25l2 1.25`,
  theme: `${CIRCLE_PATH}v11.5M8 5.5h3M8 8h5M8 10.5h3`,
  keys: "M2 4.25h12v7.5H2zM5.5 9.5h5M5 6.75v.01M8 6.75v.01M11 6.75v.01",
  copy: "M5.75 5.75h7.5v7.5h-7.5zM10.25 3.5v-.75h-7.5v7.5h.75",
  search: "M7 2.75a4.25 4.25 0 1 0 0 8.5a4.25 4.25 0 0 0 0-8.5M10.25 10.25l3 3",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export function createIcon(name) {
  const attributes = { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" };
  return createSvgElement("svg", attributes, createSvgElement("path", { d: PATHS[name] }));
}
