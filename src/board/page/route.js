// One route: its graph, its filters and its subjects.

import { renderEmptyState, renderFindings } from "./components.js";
/** @import { Status } from "./states.js" */
/** @import { Board, Route, View } from "./types.js" */
import { createButton, createElement, formatCount, replaceContent } from "./dom.js";
import { renderGraph } from "./graph.js";
import { SubjectGrid } from "./grid.js";
import { createIcon } from "./icons.js";
import { formatHref, getLocation, locateTask, navigate } from "./location.js";
import {
  countStatuses,
  decodeStatus,
  findCell,
  formatTaskId,
  getOverallStatus,
  STATUS_PRECEDENCE,
} from "./states.js";

/** @param {string} text */
function normalizeText(text) {
  return text.normalize("NFKC").toLowerCase();
}

/** @param {Route} route */
function renderHeading({ id, title, needs, serial, subjects, phases }) {
  const needed = needs.flatMap((other, index) => [
    index === 0 ? " · after " : ", ",
    createElement("a", { href: formatHref({ route: other }), "data-key": other }, other),
  ]);
  const size = subjects[0] === "" ? "runs once" : formatCount(subjects.length, "subject");
  const facts = ` · ${size}${serial ? ", one at a time" : ""} · ${formatCount(phases.length, "phase")}`;
  return [
    createElement("h1", "", title || id),
    createElement("p", "faint", createElement("code", "", id), facts, needed),
  ];
}

/**
 * @param {string} id
 * @returns {View}
 */
export function createRouteView(id) {
  const header = createElement("header", "");
  const graphContainer = createElement("div", {
    class: "graph",
    role: "group",
    "aria-label": "Phases",
  });
  const chips = createElement("div", { class: "chips", role: "group", "aria-label": "Show only" });
  const search = createElement("input", {
    id: "search",
    type: "search",
    placeholder: "Find a subject",
    "aria-label": "Find a subject",
  });
  const emptyState = createElement("div", "");
  const grid = new SubjectGrid();
  /** @type {?Board} */
  let board = null;
  /** @type {?Status} */
  let statusFilter = null;
  let phaseFilter = -1;
  /** @type {?string | undefined} The task that was last scrolled into view. */
  let revealed = null;

  /** @param {Route} route */
  function filterRows(route) {
    const query = normalizeText(search.value.trim());
    const isAt = (/** @type {string} */ letters) =>
      phaseFilter < 0 || !"dkw".includes(letters[phaseFilter]);
    return [...route.subjects.keys()].filter(
      (row) =>
        isAt(route.states[row]) && (!query || normalizeText(route.subjects[row]).includes(query)),
    );
  }

  /**
   * @param {Route} route
   * @param {Status[]} statuses
   */
  function drawChips(route, statuses) {
    const counts = countStatuses(statuses);
    const chip = (/** @type {?Status} */ status) =>
      createButton(
        {
          class: `chip ${status ?? ""}`,
          "aria-pressed": String(status === statusFilter),
          "data-key": status ?? "all",
        },
        () => {
          statusFilter = status === statusFilter ? null : status;
          renderRoute();
        },
        status && createIcon(status),
        status ?? "all",
        createElement("b", "", (status ? counts[status] : statuses.length).toLocaleString("en")),
      );
    const clearPhaseFilter = () => {
      phaseFilter = -1;
      renderRoute();
    };
    const phase = route.phases[phaseFilter]?.id;
    replaceContent(
      chips,
      [
        null,
        ...STATUS_PRECEDENCE.filter((status) => counts[status] > 0 || status === statusFilter),
      ].map(chip),
      phase &&
        createButton(
          { class: "chip", "aria-pressed": "true" },
          clearPhaseFilter,
          `at ${phase}`,
          createIcon("blocked"),
        ),
    );
  }

  /**
   * With a task open, it shows that subject alone.
   * @param {Route} route
   * @param {ReturnType<typeof findCell>} selected
   */
  function drawGraph(route, selected) {
    const only = selected?.row ?? (route.subjects.length === 1 ? 0 : null);
    const states = only === null ? route.states : [route.states[only]];
    const counts = route.phases.map((_, phase) =>
      countStatuses(states.map((letters) => decodeStatus(letters[phase]))),
    );
    const choose = (/** @type {number} */ phase) => {
      if (only !== null) return navigate(locateTask(formatTaskId(route, only, phase)));
      phaseFilter = phase === phaseFilter ? -1 : phase;
      renderRoute();
    };
    const { scrollLeft, scrollTop } = graphContainer;
    replaceContent(
      graphContainer,
      renderGraph(route.phases, counts, selected?.phase ?? phaseFilter, choose),
    );
    graphContainer.scrollTo(scrollLeft, scrollTop);
  }

  function renderRoute() {
    const route = board?.grid.routes.find((known) => known.id === id);
    if (!board || !route) return;
    const { task } = getLocation();
    const selected = findCell(route, task);
    if (phaseFilter >= route.phases.length) phaseFilter = -1;
    const found = filterRows(route);
    const statuses = found.map((row) => getOverallStatus(route.states[row]));
    const rows = found.filter((_, index) => !statusFilter || statuses[index] === statusFilter);
    const isNew = task !== revealed;
    if (isNew && selected && !rows.includes(selected.row)) {
      [statusFilter, phaseFilter, search.value] = [null, -1, ""];
      return renderRoute();
    }
    replaceContent(header, renderHeading(route), renderFindings(board.grid.findings));
    drawGraph(route, selected);
    drawChips(route, statuses);
    grid.element.hidden = rows.length === 0;
    grid.show(route, rows, new Map(board.grid.held.map((lease) => [lease.task, lease.worker])));
    replaceContent(
      emptyState,
      rows.length === 0 &&
        (route.subjects.length === 0
          ? renderEmptyState(
              "work",
              "No subjects yet",
              "They appear here as soon as their files do.",
            )
          : renderEmptyState("search", "No subject matches", "Clear the search or a filter.")),
    );
    if (isNew && (selected || revealed === null)) {
      if (selected) grid.revealCell(selected);
      const active = selected ? "[aria-pressed=true]" : ".blocked, .decision, .stale, .ready";
      graphContainer
        .querySelector(`.node:is(${active})`)
        ?.scrollIntoView({ block: "nearest", inline: "center" });
    }
    revealed = task;
  }

  search.addEventListener("input", renderRoute);
  search.addEventListener("keydown", (event) => {
    if (event.isComposing || !["Enter", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    grid.element.focus();
  });
  const filters = createElement(
    "div",
    "filters",
    chips,
    createElement("label", "search", createIcon("search"), search, createElement("kbd", "", "/")),
  );
  return {
    element: createElement(
      "div",
      "route",
      header,
      graphContainer,
      filters,
      grid.element,
      emptyState,
    ),
    show(latest) {
      board = latest;
      renderRoute();
    },
  };
}
