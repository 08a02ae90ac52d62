/** @import { Icon } from "./icons.js" */
/** @import { Board, Route } from "./types.js" */
import { createButton, createElement, getElementById, replaceContent } from "./dom.js";
import { createIcon } from "./icons.js";
import { showKeys, switchTheme } from "./keys.js";
import { formatHref, locateTask } from "./location.js";
import {
  countStatuses,
  describeCounts,
  getOverallStatus,
  listDecisions,
  renderProgressBar,
} from "./states.js";

/** @param {Board} board */
function renderNextTask({ grid }) {
  if (grid.next) {
    const attributes = {
      class: "next",
      href: formatHref(locateTask(grid.next)),
      "data-key": "next",
    };
    const parts = grid.next.split("/");
    const phase = createElement("b", "", parts.pop());
    return createElement(
      "a",
      { ...attributes, title: grid.next },
      createElement("span", "label", "Next task"),
      phase,
      createElement("span", "faint", parts.slice(parts.length > 1 ? 1 : 0).join("/")),
    );
  }
  const letters = grid.routes.map((route) => route.states.join("")).join("");
  const done = letters ? "Everything is done" : "Nothing to do yet";
  const blockedText = grid.held.length > 0 ? "Every legal task is taken" : "Nothing can move";
  const isUnfinished =
    /[^dk]/.test(letters) || grid.findings.some(({ severity }) => severity === "error");
  return createElement(
    "p",
    "next",
    createElement("span", "label", "Next task"),
    createElement("b", "", isUnfinished ? blockedText : done),
  );
}

/**
 * @param {Board} board
 * @param {string} current A screen's name, or `route/` and a route's id.
 */
export function showSidebar(board, current) {
  const { routes, findings } = board.grid;
  /**
   * @param {string} view
   * @param {Icon} iconName
   * @param {string} title
   * @param {number} number
   * @param {string} color
   */
  const renderScreenLink = (view, iconName, title, number = 0, color = "") =>
    createElement(
      "a",
      {
        class: "screen",
        href: formatHref({ view }),
        "aria-current": current === view && "page",
        "data-key": view,
      },
      createIcon(iconName),
      title,
      number > 0 && createElement("span", `pill ${color}`, number.toLocaleString("en")),
    );
  const routeLink = (/** @type {Route} */ { id, title, states }) => {
    const [counts, key] = [countStatuses(states.map(getOverallStatus)), `route/${id}`];
    const attributes = {
      href: formatHref({ route: id }),
      title: describeCounts(counts),
      "data-key": key,
    };
    const done = `${counts.done.toLocaleString("en")}/${states.length.toLocaleString("en")}`;
    return createElement(
      "a",
      { class: "route-link", "aria-current": current === key && "page", ...attributes },
      createElement("span", "name", title || id),
      createElement("span", "faint", done),
      renderProgressBar(counts),
    );
  };
  const invalidSubjects = routes.flatMap((route) =>
    route.states.filter((letters) => /[bsS]/.test(letters)),
  );
  const errorCount = findings.filter(({ severity }) => severity === "error").length;
  const isBlocked = errorCount > 0 || invalidSubjects.some((letters) => letters.includes("b"));
  replaceContent(
    getElementById("sidebar"),
    createElement(
      "div",
      "brand",
      createElement("img", { src: "icon.svg", alt: "" }),
      createElement("b", "", board.name),
      createElement("span", "faint", "Gatefold"),
    ),
    renderNextTask(board),
    renderScreenLink(
      "decisions",
      "decision",
      "Decisions",
      listDecisions(board.grid).length,
      "decision",
    ),
    renderScreenLink(
      "problems",
      "problem",
      "Problems",
      invalidSubjects.length + errorCount,
      isBlocked ? "blocked" : "stale",
    ),
    renderScreenLink("history", "history", "History"),
    board.reports.map(({ id, title }) => renderScreenLink(`report/${id}`, "work", title)),
    createElement("p", "label", "Routes"),
    createElement("div", "routes", routes.map(routeLink)),
    createElement(
      "footer",
      "",
      createElement("span", "person", board.person ?? "Read-only"),
      createButton(
        { class: "tool", title: "Light or dark", "data-key": "theme" },
        switchTheme,
        createIcon("theme"),
      ),
      createButton(
        { class: "tool", title: "Keys", "data-key": "keys" },
        showKeys,
        createIcon("keys"),
      ),
    ),
  );
}
