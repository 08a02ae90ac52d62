// Times the board on a large project: `node measure.js [SUBJECTS]`. Each figure is a median.

import { launchBrowser, Project, TEXT } from "./support.js";

const SUBJECTS = Number(process.argv[2] ?? 10_000);
const RUNS = 7;

/**
 * @param {string} name
 * @param {(run: number) => Promise<unknown>} action
 * @param {() => Promise<unknown>} prepare
 */
async function measureTime(name, action, prepare = async () => {}) {
  const times = [];
  for (let run = 0; run < RUNS; run++) {
    await prepare();
    const started = performance.now();
    await action(run);
    times.push(performance.now() - started);
  }
  console.log(`${name}: ${times.sort((a, b) => a - b)[RUNS >> 1].toFixed(0)} ms`);
}

const [project, browser] = [new Project(), await launchBrowser()];
try {
  // Every subject gets a ledger and an open decision.
  project.replace("gatefold/routes/post.toml", 'id = "review"', 'id = "review"\nwhen = "false"');
  for (let number = 1; number < SUBJECTS; number++) {
    project.write(`posts/p${number}/brief.md`, "A brief.\n");
    project.write(`posts/p${number}/draft.md`, TEXT);
  }
  project.run("adopt", "--all");
  const page = await project.open(browser);
  // Playwright's own waits back off, so these poll at every frame.
  const waitForSelector = (/** @type {string} */ selector) =>
    page.evaluate(async (query) => {
      while (!document.querySelector(query)) await new Promise(requestAnimationFrame);
    }, selector);
  const pressAndWait = (/** @type {string} */ name, /** @type {string} */ selector) => async () => {
    await page.keyboard.press(name);
    await waitForSelector(selector);
  };
  await waitForSelector(".tile");
  await measureTime("load the page", () => page.reload().then(() => waitForSelector(".tile")));
  await measureTime("see a file's change", (run) => {
    project.write(`posts/p${run + 1}/draft.md`, "Short.");
    return waitForSelector(`#cell-${run + 1}-0 .stale`);
  });
  await page.keyboard.press("g");
  await measureTime(
    "jump to the last row",
    pressAndWait("Control+End", `#cell-${SUBJECTS - 1}-0`),
    pressAndWait("Control+Home", "#cell-0-0"),
  );
  await measureTime("filter by name", async (run) => {
    await page.locator("#search").fill(`p${SUBJECTS - 1 - run}`);
    await waitForSelector(`.subject[title=p${SUBJECTS - 1 - run}]`);
  });
  await page.locator("#search").press("Escape");
  await page.locator("#search").press("Enter");
  await measureTime("open a card", pressAndWait("d", ".card"), pressAndWait("]", ".tile"));
  await measureTime(
    "open the history",
    pressAndWait("h", ".list .timeline"),
    pressAndWait("]", ".tile"),
  );
} finally {
  await browser.close();
  project.remove();
}
