// The decisions that await an answer, one card at a time.

/** @import { Board, Card, Detail, View } from "./types.js" */
import { createPoller } from "./api.js";
import { renderCard } from "./card.js";
import { renderEmptyState, renderFindings } from "./components.js";
import { createElement, replaceContent } from "./dom.js";
import { formatHref, getLocation, navigate } from "./location.js";
import { formatTaskId, listDecisions } from "./states.js";

const PAGE_SIZE = 50;

/** @returns {View} */
export function createDecisionsView() {
  const queue = createElement("nav", { class: "queue", "aria-label": "Decisions" });
  const cardContainer = createElement("div", "stage");
  /** @type {?string} */
  let person = null;
  /** @type {?Card} */
  let currentCard = null;
  /** @type {Map<string, string>} The card that was first shown for each unanswered task. */
  const firstCardIds = new Map();
  let position = 0;
  let isEmpty = false;

  /** @param {Detail} detail */
  function renderDetail({ explanation: { card }, proposal }) {
    if (!card || isEmpty || JSON.stringify(card) === JSON.stringify(currentCard)) return;
    const isSameTask = card.task === currentCard?.task;
    const hadFocus = cardContainer.contains(document.activeElement);
    if (!firstCardIds.has(card.task)) firstCardIds.set(card.task, card.id);
    const hasChanged = firstCardIds.get(card.task) !== card.id;
    replaceContent(
      cardContainer,
      renderCard(card, proposal, person, hasChanged, () => firstCardIds.delete(card.task)),
    );
    if (!isSameTask) {
      cardContainer.scrollTop = 0;
      if (hadFocus) cardContainer.querySelector("h2")?.focus();
    }
    currentCard = card;
  }

  const createLoader = () =>
    createPoller("task", renderDetail, (errors) => {
      currentCard = null;
      replaceContent(cardContainer, renderFindings(errors));
    });
  let load = createLoader();

  async function poll() {
    const { task } = getLocation();
    if (task && !isEmpty) await load({ task });
  }

  /** @param {Board} board */
  function render(board) {
    person = board.person;
    const all = listDecisions(board.grid);
    const ids = all.map(({ route, row, phase }) => formatTaskId(route, row, phase));
    const found = ids.indexOf(getLocation().task ?? "");
    isEmpty = all.length === 0;
    queue.hidden = isEmpty;
    if (isEmpty) {
      [currentCard, load] = [null, createLoader()];
      replaceContent(
        cardContainer,
        renderEmptyState(
          "decision",
          "Nothing to decide",
          "A card appears here when work needs a person's answer.",
        ),
      );
      return;
    }
    // After a card is answered, show the one that now has its index.
    position = found < 0 ? Math.min(position, all.length - 1) : found;
    if (found < 0) return navigate({ view: "decisions", task: ids[position] }, "replace");

    const first = position - (position % PAGE_SIZE);
    const link = (/** @type {number} */ index, /** @type {string} */ key) => ({
      href: formatHref({ view: "decisions", task: ids[index] }),
      "aria-current": index === position && "true",
      "data-key": key,
    });
    const items = all.slice(first, first + PAGE_SIZE).map(({ route, row, phase }, offset) => {
      const { title, id } = route.phases[phase];
      const name = route.title || route.id;
      const subject = route.subjects[row];
      const about = createElement(
        "span",
        "faint",
        subject ? `${name} · ${title ?? id}` : (title ?? id),
      );
      return createElement(
        "a",
        link(first + offset, ids[first + offset]),
        createElement("b", "", subject || name),
        about,
      );
    });
    const later = all.length - first - PAGE_SIZE;
    replaceContent(
      queue,
      first > 0 &&
        createElement("a", link(first - 1, "earlier"), `${first.toLocaleString("en")} earlier`),
      items,
      later > 0 &&
        createElement("a", link(first + PAGE_SIZE, "later"), `${later.toLocaleString("en")} more`),
    );
    poll();
  }

  const element = createElement(
    "div",
    "decisions",
    createElement("h1", "unseen-label", "Decisions"),
    queue,
    cardContainer,
  );
  return { element, show: render, poll };
}
