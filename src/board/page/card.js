// A decision card: the question, what it is about, and the answer.

/** @import { Card, Detail } from "./types.js" */
import { postDecision, toFindings } from "./api.js";
import { renderFindings, renderMessage, showToast } from "./components.js";
import { createButton, createElement, formatCount, replaceContent } from "./dom.js";
import { openFile, renderReader } from "./reader.js";

/** The codes of the findings that answering the card clears. */
const FIXED_BY_DECIDING = ["CANDIDATE_MISMATCH", "RECEIPT_PREDATES_TASK", "ROUNDS_EXHAUSTED"];

/**
 * Notes being typed, by task. They persist when a card changes or is closed.
 * @type {Map<string, string>}
 */
const notes = new Map();

/**
 * @param {Card} card
 * @param {Detail["proposal"]} renderedFiles
 */
function renderProposal(card, renderedFiles) {
  const files = card.proposal.map(({ path, words: length, text, cut, diff }, index) => {
    const since =
      diff === "" ? " · as last approved" : diff ? " · changed since it was approved" : "";
    const heading = [
      createElement("h3", "", path),
      createElement("span", "faint", formatCount(length, "word") + since),
    ];
    const openFullFile = () => openFile(card.task, path);
    const rest =
      cut &&
      createElement(
        "p",
        "rest",
        "This is its start. ",
        createButton({ class: "link" }, openFullFile, "Read on"),
      );
    return renderReader(heading, { text, ...renderedFiles[index] }, rest);
  });
  const more = `The decision also covers ${formatCount(card.files_left_out, "more file")}.`;
  return [...files, card.files_left_out > 0 && createElement("p", "notice", more)];
}

/**
 * No option is preselected, and selecting one does not submit the form.
 * @param {Card} card
 * @param {?string} person
 * @param {() => void} onAnswered
 */
function renderAnswerForm(card, person, onAnswered) {
  const option = (/** @type {Card["options"][number]} */ { id, label, effect, recommended }) =>
    createElement(
      "label",
      "option",
      createElement("input", {
        type: "radio",
        name: "option",
        value: id,
        required: true,
        disabled: !person,
      }),
      createElement("b", "", id),
      recommended ? createElement("span", "faint", "recommended") : null,
      label && createElement("span", "", label),
      createElement("span", "faint", renderMessage(effect)),
    );
  const note = createElement("textarea", {
    rows: 3,
    required: card.needs_note,
    "data-key": "note",
  });
  note.value = notes.get(card.task) ?? "";
  note.addEventListener("input", () => notes.set(card.task, note.value));
  const submit = createElement("button", "primary", `Answer as ${person}`);
  const refusal = createElement("div", { role: "alert" });
  const form = createElement(
    "form",
    "answer",
    createElement(
      "fieldset",
      "",
      createElement("legend", "", "Your answer"),
      card.options.map(option),
    ),
    person
      ? [
          createElement("label", "note", card.needs_note ? "Note (required)" : "Note", note),
          submit,
          refusal,
        ]
      : createElement(
          "p",
          "faint",
          "This board only reads: it is a dry run, or an agent started it.",
        ),
  );
  note.addEventListener("keydown", (event) => {
    const isSend = event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.isComposing;
    if (isSend) form.requestSubmit();
  });
  let isSending = false;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (isSending) return;
    isSending = true;
    const chosen = String(new FormData(form).get("option"));
    try {
      await postDecision({ task: card.task, card: card.id, option: chosen, note: note.value });
      notes.delete(card.task);
      onAnswered();
      showToast(`Answered \`${chosen}\` at \`${card.task}\``);
    } catch (error) {
      replaceContent(refusal, renderFindings(toFindings(error)));
      isSending = false;
    }
  });
  return form;
}

/**
 * @param {Card} card
 * @param {Detail["proposal"]} renderedFiles
 * @param {?string} person
 * @param {boolean} hasChanged Whether it replaces a card of the same task that was being read.
 * @param {() => void} onAnswered
 */
export function renderCard(card, renderedFiles, person, hasChanged, onAnswered) {
  const risk = { low: "done", medium: "stale", high: "blocked" }[card.risk];
  const changed = "This changed while it was open. Read it again before you answer.";
  // Where the fix is to decide, the card itself is the fix.
  const reasons = card.findings.map((finding) =>
    FIXED_BY_DECIDING.includes(finding.code) ? { ...finding, fix: "" } : finding,
  );
  return createElement(
    "article",
    "card",
    createElement(
      "header",
      "",
      createElement(
        "p",
        "eyebrow",
        createElement("span", `pill ${risk}`, `${card.risk} risk`),
        createElement("span", "", card.task),
      ),
      createElement("h2", { tabindex: -1, "data-key": "question" }, renderMessage(card.question)),
      hasChanged && createElement("p", { class: "notice", role: "alert" }, changed),
    ),
    createElement("div", "proposal", renderFindings(reasons), renderProposal(card, renderedFiles)),
    renderAnswerForm(card, person, onAnswered),
  );
}
