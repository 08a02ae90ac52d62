// Shows a file rendered, as a diff, or as source.

/** @import { Child } from "./dom.js" */
/** @import { Tree } from "./types.js" */
import { fetchJson, toFindings } from "./api.js";
import { renderFindings, showDialog } from "./components.js";
import {
  createButton,
  createElement,
  detectLanguage,
  replaceContent,
  setAttributes,
} from "./dom.js";

/**
 * Tags come from the server's own fixed list; a file's content is only ever the strings.
 * @param {Tree} tree
 * @returns {Child}
 */
function buildNode(tree) {
  if (typeof tree === "string") return tree;
  const [tag, name = ""] = tree[0].split(".");
  return createElement(/** @type {"div"} */ (tag), name, tree[1].map(buildNode));
}

/**
 * @param {string} kind
 * @param {Tree[]} trees
 * @param {string} text
 */
function renderDocument(kind, trees, text) {
  // Quotation marks and dashes are full-width only in a text that is mostly Chinese.
  const start = text.slice(0, 4000);
  const han = start.match(/\p{sc=Han}/gu)?.length ?? 0;
  const isWide = han > (start.match(/[a-z]+/gi)?.length ?? 0);
  const element = createElement("div", `${kind}${isWide ? " wide" : ""}`, trees.map(buildNode));
  if (isWide) {
    for (const inner of element.querySelectorAll("[lang]")) inner.removeAttribute("lang");
    setAttributes(element, { lang: detectLanguage(start) });
  }
  return element;
}

/**
 * @param {Child[]} heading
 * @param {{text: string, rendered: Tree[], changes?: ?Tree[]}} file
 * @param {Child} footer
 */
export function renderReader(heading, { text, rendered, changes }, footer) {
  /** @type {Record<string, () => HTMLElement>} */
  const renderers = {
    ...(changes?.length ? { Changes: () => renderDocument("prose changes", changes, text) } : {}),
    Read: () =>
      text
        ? renderDocument("prose", rendered, text)
        : createElement("p", "prose faint", "It contains no text."),
    Source: () => createElement("pre", "source", text),
  };
  const tabs = createElement("div", { class: "tabs", role: "group", "aria-label": "Show as" });
  const body = createElement("div", "");
  const choose = (/** @type {string} */ chosen) => {
    const tab = (/** @type {string} */ name) =>
      createButton(
        { "aria-pressed": String(name === chosen), "data-key": name },
        () => choose(name),
        name,
      );
    replaceContent(tabs, Object.keys(renderers).map(tab));
    replaceContent(body, renderers[chosen]());
  };
  choose(Object.keys(renderers)[0]);
  return createElement("div", "reader", createElement("div", "head", heading, tabs), body, footer);
}

/**
 * @param {string} task
 * @param {string} path
 */
export async function openFile(task, path) {
  try {
    /** @type {{text: string, cut: boolean, rendered: Tree[]}} */
    const file = await fetchJson("file", { task, path });
    const rest =
      file.cut &&
      createElement("p", "rest", "This is its start. Open the file itself for the rest.");
    showDialog(path, renderReader([], file, rest));
  } catch (error) {
    showDialog(path, renderFindings(toFindings(error)));
  }
}
