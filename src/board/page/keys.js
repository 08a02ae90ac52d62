// The keys that work anywhere on the page.

import { showDialog } from "./components.js";
/** @import { Board } from "./types.js" */
import { createElement } from "./dom.js";
import { getLocation, locateTask, navigate } from "./location.js";
import { closePanel } from "./panel.js";

const HELP = [
  ["n", "Open the next task"],
  ["d p h", "Decisions, problems, history"],
  ["[ ]", "The route before or after"],
  ["/", "Find a subject"],
  ["g", "Go to the grid"],
  ["← ↑ ↓ →", "Move in the grid; also Home, End, Page Up and Page Down"],
  ["Enter", "Open the task under the cursor"],
  ["Esc", "Close the task"],
  ["a", "Go to a card's answer"],
  ["Ctrl Enter", "Send the answer from its note"],
  ["t", "Light or dark"],
  ["?", "This list"],
];

export function showKeys() {
  const entry = (/** @type {string[]} */ [keys, description]) => [
    createElement(
      "dt",
      "",
      keys.split(" ").map((key) => createElement("kbd", "", key)),
    ),
    createElement("dd", "", description),
  ];
  showDialog("Keys", createElement("dl", "keys", HELP.flatMap(entry)));
}

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  navigate(
    { ...getLocation(), theme: (getLocation().theme ?? system) === "dark" ? "light" : "dark" },
    "replace",
  );
}

/** @param {string} selector */
function focusElement(selector) {
  /** @type {?HTMLElement} */ (document.querySelector(selector))?.focus();
}

/**
 * @param {KeyboardEvent} event
 * @param {Board} board
 */
export function handleKey(event, { grid }) {
  const isTyping = /** @type {Element} */ (event.target).matches("textarea, [type=search]");
  const isShortcut =
    event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph"));
  if (isTyping || isShortcut || document.querySelector("dialog[open]")) return;
  const switchRoute = (/** @type {number} */ step) => {
    const index = grid.routes.findIndex(({ id }) => id === getLocation().route);
    navigate({ route: grid.routes.at(index < 0 ? 0 : (index + step) % grid.routes.length)?.id });
  };
  /** @type {Record<string, (() => void) | undefined>} */
  const actions = {
    n: () => grid.next && navigate(locateTask(grid.next)),
    d: () => navigate({ view: "decisions" }),
    p: () => navigate({ view: "problems" }),
    h: () => navigate({ view: "history" }),
    "[": () => switchRoute(-1),
    "]": () => switchRoute(1),
    "/": () => focusElement("#search"),
    g: () => focusElement(".grid"),
    a: () => focusElement(".answer input"),
    t: switchTheme,
    "?": showKeys,
    Escape: closePanel,
  };
  const action = actions[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}
