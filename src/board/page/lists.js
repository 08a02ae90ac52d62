// The two screens that are lists: problems and history.

/** @import { Child } from "./dom.js" */
/** @import { Finding, Log, View } from "./types.js" */
import { createPoller } from "./api.js";
import { renderEmptyState, renderFindings, renderTimeline } from "./components.js";
import { createButton, createElement, formatCount, replaceContent } from "./dom.js";

const PAGE_SIZE = 100;

/**
 * @param {string} title
 * @param {string} about
 * @param {...Child} content
 */
function renderScreen(title, about, ...content) {
  return createElement(
    "div",
    "list",
    createElement("header", "", createElement("h1", "", title), createElement("p", "faint", about)),
    ...content,
  );
}

/** @returns {View} */
export function createProblemsView() {
  const body = createElement("div", "");
  let limit = PAGE_SIZE;
  /** @param {Finding[]} found */
  function renderResult(found) {
    const emptyState = renderEmptyState(
      "done",
      "No problems",
      "Nothing is blocked, and nothing has gone stale.",
    );
    // The last finding counts the omitted subjects.
    const hasMore = found.length > limit && !found.at(-1)?.task;
    const loadMore = () => {
      limit += PAGE_SIZE;
      poll();
    };
    replaceContent(
      body,
      renderFindings(hasMore ? found.slice(0, -1) : found) || emptyState,
      hasMore && createButton({ class: "more", "data-key": "more" }, loadMore, "Show more"),
    );
  }
  const load = createPoller("problems", renderResult, renderResult);
  const poll = () => load({ limit: String(limit) });
  const about = "What is blocked or stale, why, and the way out.";
  return { element: renderScreen("Problems", about, body), show: poll, poll };
}

/** @returns {View} */
export function createHistoryView() {
  const body = createElement("div", "");
  let limit = PAGE_SIZE;
  let version = "";
  /** @param {Log} log */
  function renderResult({ events, left_out, findings: damage }) {
    const loadMore = () => {
      limit += PAGE_SIZE;
      load({ limit: String(limit) });
    };
    const label = `Show more of ${formatCount(left_out, "earlier event")}`;
    replaceContent(
      body,
      renderFindings(damage.slice(0, PAGE_SIZE)),
      events.length > 0
        ? renderTimeline(events, true)
        : renderEmptyState(
            "history",
            "Nothing yet",
            "Each completed task and each decision is recorded here.",
          ),
      left_out > 0 && createButton({ class: "more", "data-key": "more" }, loadMore, label),
    );
  }
  const load = createPoller("log", renderResult, (errors) =>
    replaceContent(body, renderFindings(errors)),
  );
  return {
    element: renderScreen("History", "What was done, by whom, and why. Latest first.", body),
    // This reads every ledger, so it is requested only when the version has changed.
    show(board) {
      if (board.version !== version) load({ limit: String(limit) });
      version = board.version;
    },
  };
}
