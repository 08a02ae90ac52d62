/** @import { Finding } from "./types.js" */

/** An error response from the server, with its findings. */
export class Refusal extends Error {
  /** @param {Finding[]} findings */
  constructor(findings) {
    super(findings.map((finding) => finding.message).join("; "));
    this.findings = findings;
  }
}

/**
 * @param {Response} response
 * @returns {Promise<unknown>}
 */
async function parseResponse(response) {
  if (!response.headers.get("content-type")?.includes("json")) {
    throw new Error((await response.text()) || response.statusText);
  }
  const answer = await response.json();
  if (!response.ok) throw new Refusal(answer.findings);
  return answer;
}

/**
 * @template T
 * @param {string} name
 * @param {Record<string, string>} query
 * @returns {Promise<T>}
 */
export async function fetchJson(name, query) {
  return /** @type {T} */ (
    await parseResponse(await fetch(`api/${name}?${new URLSearchParams(query)}`))
  );
}

/** @param {{task: string, card: string, option: string, note: string}} decision */
export async function postDecision(decision) {
  const headers = { "content-type": "application/json" };
  await parseResponse(
    await fetch("api/decide", { method: "POST", headers, body: JSON.stringify(decision) }),
  );
  dispatchEvent(new Event("decided"));
}

/**
 * @param {unknown} error
 * @returns {Finding[]}
 */
export function toFindings(error) {
  if (error instanceof Refusal) return error.findings;
  const message = error instanceof TypeError ? "the board does not answer" : String(error);
  const fix = "run `gatefold board`, and open the address that it prints";
  return [{ code: "OFFLINE", severity: "error", message, fix }];
}

/**
 * Returns a function that repeats a request. Only the latest response is rendered, and only if it changed.
 * @template T
 * @param {string} name
 * @param {(answer: T) => void} onResult
 * @param {(findings: Finding[]) => void} onError
 * @returns {(query: Record<string, string>) => Promise<void>}
 */
export function createPoller(name, onResult, onError) {
  let requestCount = 0;
  let lastRendered = "";
  return async (query) => {
    const requestId = ++requestCount;
    const outcome = await fetchJson(name, query).then(
      (answer) => ({ answer: /** @type {T} */ (answer) }),
      (error) => ({ findings: toFindings(error) }),
    );
    const text = JSON.stringify(outcome);
    if (requestId !== requestCount || text === lastRendered) return;
    lastRendered = text;
    if ("answer" in outcome) onResult(outcome.answer);
    else onError(outcome.findings);
  };
}
