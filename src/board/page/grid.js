// Subjects by phases. Only the visible rows are rendered, so its cost does not grow with the project.

/** @import { Route } from "./types.js" */
import { createElement, getElementById, replaceContent, setAttributes } from "./dom.js";
import { createIcon } from "./icons.js";
import { getLocation, locateTask, navigate } from "./location.js";
import { decodeStatus, formatTaskId } from "./states.js";

const ROW_HEIGHT = 36;
const OVERSCAN_ROWS = 8;
/** Minimum widths of the name column, and of a cell that shows its state as a word. */
const NAME_WIDTH = 200;
const LABELED_CELL_WIDTH = 104;

export class SubjectGrid {
  #head = createElement("div", { class: "row head", role: "row", "aria-rowindex": 1 });
  #body = createElement("div", { class: "rows", role: "rowgroup" });
  element = createElement(
    "div",
    { class: "grid", role: "grid", tabindex: 0, "aria-label": "Subjects" },
    this.#head,
    this.#body,
  );
  /** @type {?Route} */
  #route = null;
  /** @type {number[]} The route's rows that pass the filters. */
  #rows = [];
  /** @type {Map<string, string>} Workers by the task that they hold. */
  #held = new Map();
  /** @type {Map<number, HTMLElement>} By index in `#rows`. */
  #renderedRows = new Map();
  #cursor = { index: 0, phase: 0 };

  constructor() {
    this.element.addEventListener("scroll", () => this.#renderVisibleRows());
    this.element.addEventListener("keydown", (event) => this.#onKey(event));
    this.#body.addEventListener("click", ({ target }) => {
      const cell = /** @type {Element} */ (target).closest("[data-index]");
      if (!(cell instanceof HTMLElement)) return;
      this.#cursor = { index: Number(cell.dataset.index), phase: Number(cell.dataset.phase) };
      this.#openTask();
    });
    new ResizeObserver(() => requestAnimationFrame(() => this.#renderVisibleRows())).observe(
      this.element,
    );
  }

  /**
   * @param {Route} route
   * @param {number[]} rows
   * @param {Map<string, string>} held
   */
  show(route, rows, held) {
    // The cursor stays on its subject when other rows are added or removed.
    const name = this.#route?.subjects[this.#rows[this.#cursor.index]];
    const index = rows.findIndex((row) => route.subjects[row] === name);
    this.#cursor = {
      index: Math.max(index, 0),
      phase: Math.min(this.#cursor.phase, route.phases.length - 1),
    };
    [this.#route, this.#rows, this.#held] = [route, rows, held];
    setAttributes(this.element, { "aria-rowcount": rows.length + 1 });
    this.element.style.setProperty("--phases", String(route.phases.length));
    this.#body.style.height = `${rows.length * ROW_HEIGHT}px`;
    const column = (/** @type {string} */ id) =>
      createElement("div", { role: "columnheader", title: id }, createElement("span", "", id));
    replaceContent(
      this.#head,
      createElement("div", { role: "columnheader", class: "subject" }, "Subject"),
      route.phases.map(({ id }) => column(id)),
    );
    this.#renderedRows.clear();
    this.#body.replaceChildren();
    this.#renderVisibleRows();
  }

  /** @param {{row: number, phase: number}} cell */
  revealCell({ row, phase }) {
    const index = this.#rows.indexOf(row);
    if (index >= 0) this.#moveCursor(index, phase);
  }

  #renderVisibleRows() {
    const route = this.#route;
    if (!route) return;
    const { scrollTop, clientHeight, clientWidth } = this.element;
    this.element.classList.toggle(
      "compact",
      NAME_WIDTH + route.phases.length * LABELED_CELL_WIDTH > clientWidth,
    );
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - OVERSCAN_ROWS);
    const end = Math.min(
      this.#rows.length,
      Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + OVERSCAN_ROWS,
    );
    for (const [index, element] of this.#renderedRows) {
      if (index >= first && index < end) continue;
      element.remove();
      this.#renderedRows.delete(index);
    }
    for (let index = end - 1; index >= first; index--) {
      if (this.#renderedRows.has(index)) continue;
      const element = this.#renderRow(route, index);
      this.#body.insertBefore(element, this.#renderedRows.get(index + 1) ?? null);
      this.#renderedRows.set(index, element);
    }
    const { index, phase } = this.#cursor;
    const cell = this.#renderedRows.get(index)?.children[phase + 1];
    this.#body.querySelector(".cursor")?.classList.remove("cursor");
    cell?.classList.add("cursor");
    setAttributes(this.element, { "aria-activedescendant": cell?.id });
  }

  /**
   * @param {Route} route
   * @param {number} index
   */
  #renderRow(route, index) {
    const row = this.#rows[index];
    const name = route.subjects[row] || route.title || route.id;
    const selected = getLocation().task;
    const cells = Array.from(route.states[row], (letter, phase) => {
      const [status, task] = [decodeStatus(letter), formatTaskId(route, row, phase)];
      const worker = this.#held.get(task);
      const label = `${route.phases[phase].id}: ${status}${worker ? `, held by ${worker}` : ""}`;
      const attributes = {
        id: `cell-${index}-${phase}`,
        role: "gridcell",
        title: label,
        "aria-label": label,
        "aria-selected": String(task === selected),
        "data-index": index,
        "data-phase": phase,
      };
      const tile = createElement(
        "span",
        `tile ${status}${worker ? " held" : ""}`,
        createIcon(worker ? "held" : status),
        createElement("span", "", worker ?? status),
      );
      return createElement("div", attributes, tile);
    });
    const header = createElement(
      "div",
      { role: "rowheader", class: "subject", title: name },
      createElement("span", "", name),
    );
    const element = createElement(
      "div",
      { class: "row", role: "row", "aria-rowindex": index + 2 },
      header,
      cells,
    );
    element.style.top = `${index * ROW_HEIGHT}px`;
    return element;
  }

  /**
   * @param {number} index
   * @param {number} phase
   */
  #moveCursor(index, phase) {
    const clampIndex = (/** @type {number} */ value, /** @type {number} */ count) =>
      Math.max(0, Math.min(value, count - 1));
    this.#cursor = {
      index: clampIndex(index, this.#rows.length),
      phase: clampIndex(phase, this.#route?.phases.length ?? 0),
    };
    const top = this.#cursor.index * ROW_HEIGHT;
    const lowest = top + ROW_HEIGHT + this.#head.offsetHeight - this.element.clientHeight;
    this.element.scrollTop = Math.min(top, Math.max(this.element.scrollTop, lowest));
    this.#renderVisibleRows();
    this.#body.querySelector(".cursor")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  #openTask() {
    const row = this.#rows[this.#cursor.index];
    if (!this.#route || row === undefined) return;
    navigate(
      locateTask(formatTaskId(this.#route, row, this.#cursor.phase)),
      getLocation().task ? "replace" : "push",
    );
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { index, phase } = this.#cursor;
    const page = Math.floor((this.element.clientHeight - this.#head.offsetHeight) / ROW_HEIGHT);
    /** @type {Record<string, [number, number]>} */
    const moves = {
      ArrowUp: [index - 1, phase],
      ArrowDown: [index + 1, phase],
      ArrowLeft: [index, phase - 1],
      ArrowRight: [index, phase + 1],
      PageUp: [index - page, phase],
      PageDown: [index + page, phase],
      Home: event.ctrlKey ? [0, phase] : [index, 0],
      End: event.ctrlKey ? [Infinity, phase] : [index, Infinity],
    };
    if (event.altKey || event.metaKey) return;
    if (event.key in moves) {
      this.#moveCursor(...moves[event.key]);
      if (getLocation().task) this.#openTask();
    } else if (event.key === "Enter" || event.key === " ") {
      this.#openTask();
      getElementById("panel").focus();
    } else {
      return;
    }
    event.preventDefault();
  }
}
