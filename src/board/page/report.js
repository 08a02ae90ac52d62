// A report that the rules define.

/** @import { Finding, Tree, View } from "./types.js" */
import { createPoller } from "./api.js";
import { renderFindings } from "./components.js";
import { createElement, replaceContent } from "./dom.js";
import { renderReader } from "./reader.js";

/**
 * @param {{id: string, title: string}} report
 * @returns {View}
 */
export function createReportView({ id, title }) {
  const body = createElement("div", "");
  /** @param {{document: {text: string, cut: boolean, rendered: Tree[]}, findings: Finding[]}} report */
  function renderResult({ document: file, findings }) {
    const rest =
      file.cut && createElement("p", "rest", `Run \`gatefold report ${id}\` for the rest.`);
    replaceContent(body, renderFindings(findings), renderReader([], file, rest));
  }
  const load = createPoller("report", renderResult, (errors) =>
    replaceContent(body, renderFindings(errors)),
  );
  const poll = () => load({ id });
  const header = createElement("header", "", createElement("h1", "", title));
  return { element: createElement("div", "list report", header, body), show: poll, poll };
}
