// Polls the server, and shows the screen that the URL names.

/** @import { Board, View } from "./types.js" */
import { fetchJson, toFindings } from "./api.js";
import { renderFindings } from "./components.js";
import { createDecisionsView } from "./decisions.js";
import { getElementById, replaceContent, setAttributes } from "./dom.js";
import { handleKey } from "./keys.js";
import { createHistoryView, createProblemsView } from "./lists.js";
import { getLocation, navigate } from "./location.js";
import { pollPanel, showPanel } from "./panel.js";
import { createReportView } from "./report.js";
import { createRouteView } from "./route.js";
import { showSidebar } from "./sidebar.js";
import { listDecisions } from "./states.js";

const MIN_POLL_INTERVAL_MS = 500;
const MAX_POLL_INTERVAL_MS = 5000;
/** The delay after an unchanged poll, as a multiple of its duration. It limits CPU use on a large project. */
const IDLE_FACTOR = 4;
const SCREENS = new Map([
  ["decisions", createDecisionsView],
  ["problems", createProblemsView],
  ["history", createHistoryView],
]);

/** @type {?Board} */
let board = null;
/** @type {?{name: string, view: View}} */
let screen = null;
let lastErrors = "";
let wake = () => {};

function renderPage() {
  const location = getLocation();
  setAttributes(document.documentElement, { "data-theme": location.theme });
  if (!board) return;
  const { routes, next } = board.grid;
  const report = board.reports.find(({ id }) => location.view === `report/${id}`);
  const createView = report ? () => createReportView(report) : SCREENS.get(location.view ?? "");
  if (!createView && !routes.some(({ id }) => id === location.route)) {
    const defaultRoute = routes.find(({ subjects }) => subjects.length > 0) ?? routes[0];
    return navigate({ route: next?.split("/")[0] ?? defaultRoute.id }, "replace");
  }
  const name = createView ? String(location.view) : `route/${location.route}`;
  if (screen?.name !== name) {
    screen = { name, view: createView ? createView() : createRouteView(String(location.route)) };
    replaceContent(getElementById("view"), screen.view.element);
  }
  const waiting = listDecisions(board.grid).length;
  document.title = `${waiting > 0 ? `(${waiting}) ` : ""}${board.name} · Gatefold`;
  showSidebar(board, name);
  showPanel(board);
  screen.view.show(board);
}

function getVersion() {
  return board?.version ?? "";
}

async function refreshBoard() {
  /** @type {{latest?: ?Board, why?: ReturnType<typeof toFindings>}} */
  const { latest, why: errors = [] } = await fetchJson("grid", { version: getVersion() }).then(
    (answer) => ({ latest: /** @type {?Board} */ (answer) }),
    (error) => ({ why: toFindings(error) }),
  );
  if (JSON.stringify(errors) !== lastErrors) {
    lastErrors = JSON.stringify(errors);
    replaceContent(getElementById("banner"), renderFindings(errors));
    document.body.classList.toggle("outdated", errors.length > 0);
  }
  if (latest) {
    board = latest;
    renderPage();
  } else if (errors.length === 0) {
    await Promise.all([screen?.view.poll?.(), pollPanel()]);
  }
}

addEventListener("hashchange", renderPage);
addEventListener("decided", () => wake());
document.addEventListener("visibilitychange", () => wake());
document.addEventListener("keydown", (event) => board && handleKey(event, board));
renderPage();
for (;;) {
  const [started, known] = [performance.now(), getVersion()];
  const woken = new Promise((resolve) => {
    wake = () => resolve(null);
  });
  await refreshBoard().catch(reportError);
  // Changes come in bursts, so after one the next poll has the minimum delay.
  const idle = getVersion() === known ? performance.now() - started : 0;
  const delay = Math.max(MIN_POLL_INTERVAL_MS, idle * IDLE_FACTOR);
  // A hidden tab only updates the count in its title.
  const timer = setTimeout(
    wake,
    document.hidden ? MAX_POLL_INTERVAL_MS * 3 : Math.min(delay, MAX_POLL_INTERVAL_MS),
  );
  await woken;
  clearTimeout(timer);
}
