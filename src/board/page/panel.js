// The side panel of one task: why it has its state, and the next steps.

/** @import { Child } from "./dom.js" */
/** @import { Status } from "./states.js" */
/** @import { Board, Detail, Gate, ReadValue } from "./types.js" */
import { createPoller } from "./api.js";
import {
  createCloseButton,
  renderCommand,
  renderFindings,
  renderMessage,
  renderTimeline,
} from "./components.js";
import { createButton, createElement, formatCount, getElementById, replaceContent } from "./dom.js";
import { createIcon } from "./icons.js";
import { formatHref, getLocation, navigate } from "./location.js";
import { openFile } from "./reader.js";
import { renderPill } from "./states.js";

const panel = getElementById("panel");
/** @type {Record<Gate["outcome"], Status>} */
const OUTCOMES = {
  passed: "done",
  failed: "blocked",
  erred: "blocked",
  waived: "stale",
  "not-run": "waiting",
};
/** @type {Board["grid"]["held"]} */
let held = [];
/** @type {?Detail} */
let currentDetail = null;
/** @type {?Element} */
let opener = null;

/**
 * @param {string} title
 * @param {Child[]} content
 */
function renderSection(title, content) {
  return (
    content.some(Boolean) && createElement("section", "", createElement("h3", "", title), content)
  );
}

/** @param {ReadValue[]} readValues */
function renderValues(readValues) {
  const pair = (/** @type {ReadValue} */ { expression, value }) =>
    createElement(
      "p",
      "",
      createElement("code", "", expression),
      " → ",
      createElement("b", "", value),
    );
  return readValues.length > 0 && createElement("div", "values", readValues.map(pair));
}

/** @param {Gate} gate */
function renderGate({ code, outcome, about, check, file, line, values: readValues }) {
  return createElement(
    "div",
    "gate",
    createElement(
      "div",
      { class: "head", title: `${file}:${line}` },
      createElement("b", "", code),
      renderPill(OUTCOMES[outcome], outcome.replace("-", " ")),
    ),
    about ? createElement("p", "", renderMessage(about)) : createElement("pre", "", check),
    renderValues(readValues),
  );
}

/** @param {Detail} detail */
function renderFiles({ explanation: { task, artifacts }, files }) {
  return artifacts.map(({ role, path, files: total }, index) => {
    const paths = files[index] ?? [];
    const open = (/** @type {string} */ file) =>
      createButton({ class: "link", "data-key": file }, () => openFile(task.id, file), file);
    const rest =
      total === 0 ? `${path} (absent)` : `and ${formatCount(total - paths.length, "more file")}`;
    const isWhole = total > 0 && total <= paths.length;
    return createElement(
      "div",
      "file",
      createElement("span", "faint", role),
      createElement("div", "", paths.map(open), !isWhole && createElement("span", "faint", rest)),
    );
  });
}

/** @param {string} step */
function renderStep(step) {
  return createElement(
    "li",
    "",
    step.startsWith("gatefold ") ? step.split("  or  ").map(renderCommand) : renderMessage(step),
  );
}

export function closePanel() {
  if (!panel.hidden) navigate({ ...getLocation(), task: undefined });
}

/** @param {Detail} detail */
function renderDetail(detail) {
  const { task, sealed, card, conditions, gates, way_forward } = detail.explanation;
  const holder = held.find((lease) => lease.task === task.id);
  const fixes = task.findings.map((finding) => finding.fix);
  const steps = card ? [] : way_forward.filter((step) => !fixes.includes(step));
  const answer = {
    class: "primary",
    href: formatHref({ view: "decisions", task: task.id }),
    "data-key": "answer",
  };
  if (task.id !== currentDetail?.explanation.task.id) panel.scrollTop = 0;
  currentDetail = detail;
  replaceContent(
    panel,
    createElement(
      "header",
      "",
      createElement("p", "faint", [task.route, task.subject].filter(Boolean).join(" / ")),
      createElement("h2", "", task.title ?? task.phase),
      createCloseButton(closePanel, "Close the task"),
      createElement(
        "p",
        "facts",
        renderPill(task.state),
        createElement(
          "span",
          "",
          createIcon(task.kind),
          task.role ? `${task.kind} for ${task.role}` : task.kind,
        ),
        sealed && createElement("span", "", createIcon("seal"), "sealed"),
        holder &&
          createElement(
            "span",
            "",
            createIcon("held"),
            `${holder.worker} holds it (${holder.stage})`,
          ),
      ),
    ),
    card &&
      createElement(
        "section",
        "asks",
        createElement("p", "", renderMessage(card.question)),
        createElement("a", answer, "Read and answer"),
      ),
    renderSection("Why", [renderFindings(task.findings)]),
    renderSection("Way forward", [
      steps.length > 0 && createElement("ol", "steps", steps.map(renderStep)),
    ]),
    renderSection("Conditions", [renderValues(conditions)]),
    renderSection("Gates", gates.map(renderGate)),
    renderSection("Files", renderFiles(detail)),
    renderSection("History", [detail.events.length > 0 && renderTimeline(detail.events, false)]),
  );
}

const load = createPoller("task", renderDetail, (errors) => {
  currentDetail = null;
  const header = createElement(
    "header",
    "",
    createElement("h2", "", "No such task now"),
    createCloseButton(closePanel, "Close the task"),
  );
  replaceContent(panel, header, createElement("section", "", renderFindings(errors)));
});

export async function pollPanel() {
  const { task } = getLocation();
  if (task && !panel.hidden) await load({ task });
}

/** @param {Board} board */
export function showPanel(board) {
  const { task, view } = getLocation();
  const isOpen = Boolean(task) && view !== "decisions";
  const hadFocus = panel.contains(document.activeElement);
  if (isOpen && panel.hidden) opener = document.activeElement;
  panel.hidden = !isOpen;
  if (!isOpen && hadFocus && opener instanceof HTMLElement) opener.focus();
  held = board.grid.held;
  if (isOpen && currentDetail && currentDetail.explanation.task.id === task)
    renderDetail(currentDetail);
  pollPanel();
}
