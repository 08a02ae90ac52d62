// Components that several screens share.

/** @import { Child } from "./dom.js" */
/** @import { Icon } from "./icons.js" */
/** @import { Entry, Finding } from "./types.js" */
import { createButton, createElement, getElementById, replaceContent } from "./dom.js";
import { createIcon } from "./icons.js";
import { formatHref, getLocation } from "./location.js";

const TOAST_MS = 4000;
let toastTimer = 0;

/** @param {string} text */
export function showToast(text) {
  replaceContent(getElementById("toast"), createElement("span", "", renderMessage(text)));
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => replaceContent(getElementById("toast")), TOAST_MS);
}

/**
 * @param {() => void} close
 * @param {string} label
 */
export function createCloseButton(close, label) {
  return createButton(
    { class: "tool", "aria-label": label, "data-key": "close" },
    close,
    createIcon("blocked"),
  );
}

/**
 * @param {string} title
 * @param {...(Child | Child[])} content
 */
export function showDialog(title, ...content) {
  const element = /** @type {HTMLDialogElement} */ (getElementById("dialog"));
  const close = createCloseButton(() => element.close(), "Close");
  const body = createElement("div", { class: "body", tabindex: 0, autofocus: true }, ...content);
  replaceContent(
    element,
    createElement("header", "", createElement("h2", { id: "dialog-title" }, title), close),
    body,
  );
  element.showModal();
}

/** @param {string} line */
export function renderCommand(line) {
  const copy = () =>
    navigator.clipboard.writeText(line).then(
      () => showToast("Copied"),
      () => showToast("The browser would not copy it"),
    );
  const attributes = { class: "command", title: "Copy", "data-key": line };
  return createButton(attributes, copy, createElement("code", "", line), createIcon("copy"));
}

/**
 * The engine's messages put names and commands in backticks.
 * @param {string} text
 * @returns {Child[]}
 */
export function renderMessage(text) {
  return text.split(/`([^`]+)`/).map((part, index) => {
    if (index % 2 === 0) return part;
    return part.startsWith("gatefold ") ? renderCommand(part) : createElement("code", "", part);
  });
}

/**
 * Opens a task beside the present screen.
 * @param {string} task
 * @param {string} key
 */
export function createTaskLink(task, key = task) {
  return createElement(
    "a",
    { class: "task", href: formatHref({ ...getLocation(), task }), "data-key": key },
    task,
  );
}

/** @param {Finding[]} list */
export function renderFindings(list) {
  const item = (/** @type {Finding} */ { code, severity, message, fix, path, line, task }) => {
    const location = path && (line ? `${path}:${line}` : !message.includes(path) && path);
    return createElement(
      "li",
      severity === "error" ? "blocked" : "stale",
      createElement(
        "div",
        "head",
        createElement("b", "", code),
        task && createTaskLink(task),
        location && createElement("code", "", location),
      ),
      createElement("p", "", renderMessage(message)),
      fix && createElement("p", "fix", createElement("b", "", "Fix "), renderMessage(fix)),
    );
  };
  return list.length > 0 && createElement("ul", "findings", list.map(item));
}

/** @type {Record<string, [string, Icon]>} */
const EVENT_STYLES = {
  receipt: ["done", "done"],
  "send-back": ["stale", "stale"],
  reopen: ["stale", "stale"],
  skip: ["skipped", "skipped"],
  waive: ["decision", "decision"],
  retry: ["decision", "decision"],
  seal: ["done", "seal"],
};

/**
 * Latest first.
 * @param {Entry[]} entries
 * @param {boolean} showsTask Whether to say which task each is about.
 */
export function renderTimeline(entries, showsTask) {
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  const item = (/** @type {Entry} */ entry) => {
    const kind = "option" in entry.event ? "retry" : entry.type;
    const [color, iconName] = EVENT_STYLES[kind] ?? ["waiting", "history"];
    const at = Date.parse(entry.at);
    const name = entry.event.phase
      ? createTaskLink(entry.id, entry.hash)
      : createElement("b", "", entry.id);
    return createElement(
      "li",
      "",
      createElement("span", `dot ${color}`, createIcon(iconName)),
      createElement("p", "", showsTask && [name, " "], renderMessage(entry.summary)),
      createElement(
        "p",
        "faint",
        `${entry.by} · ${Number.isNaN(at) ? entry.at : format.format(at)}`,
      ),
      entry.reason && createElement("blockquote", "", entry.reason),
      entry.writes.slice(0, 5).map((write) => createElement("p", "faint write", write)),
      entry.writes.length > 5 &&
        createElement("p", "faint write", `and ${entry.writes.length - 5} more`),
    );
  };
  return createElement("ol", "timeline", entries.toReversed().map(item));
}

/**
 * @param {Icon} iconName
 * @param {string} title
 * @param {string} text
 */
export function renderEmptyState(iconName, title, text) {
  return createElement(
    "div",
    "empty",
    createElement("span", "dot", createIcon(iconName)),
    createElement("h2", "", title),
    createElement("p", "", renderMessage(text)),
  );
}
