/** @import { Page } from "playwright-core" */
import assert from "node:assert/strict";
import { after, test } from "node:test";
import axe from "axe-core";
import { launchBrowser, Project, TEXT } from "./support.js";

const ROUTE = "gatefold/routes/post.toml";
const browser = await launchBrowser();
after(() => browser.close());

/**
 * @param {string} name
 * @param {(project: Project) => Promise<void>} steps
 */
function defineScenario(name, steps) {
  test(name, async () => {
    const project = new Project();
    try {
      await steps(project);
      assert.deepEqual(project.errors, []);
    } finally {
      await Promise.all(browser.contexts().map((context) => context.close()));
      project.remove();
    }
  });
}

/**
 * @param {Page} page
 * @param {string} name
 */
function getCell(page, name) {
  return page.getByRole("gridcell", { name, exact: true });
}

/**
 * @param {Page} page
 * @param {...string} keys
 */
async function pressKeys(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

defineScenario(
  "the grid follows files, leases and rules, and says when it cannot",
  async (project) => {
    const page = await project.open(browser);
    await getCell(page, "draft: ready").waitFor();
    project.run("open", "post/bees/draft", "--as", "cy");
    await getCell(page, "draft: ready, held by cy").waitFor();
    project.run("cancel", "post/bees/draft", "--as", "cy");
    project.propose("bees");
    await getCell(page, "approve: decision").waitFor();
    assert.equal(await page.title(), "(1) field-notes · Gatefold");

    project.replace(ROUTE, "seal =", "sael =");
    await page.getByRole("alert").getByText("RULES_INVALID").waitFor();
    project.replace(ROUTE, "sael =", "seal =");
    project.write("gatefold.toml", "settings.min_words = 50");
    await getCell(page, "draft: stale").click();
    assert.equal(await page.getByText("RULES_INVALID").count(), 0);
    await page.getByText("6 words are fewer than 50").waitFor();
    // No state changes here, and yet the open task does.
    project.write("posts/bees/draft.md", "Bees do dance.");
    await page.getByText("3 words are fewer than 50").waitFor();

    project.stop();
    await page.getByRole("alert").getByText("the board does not answer").waitFor();
  },
);

defineScenario("a card is found, read and answered by keyboard alone", async (project) => {
  project.propose("ants");
  project.propose("bees");
  const page = await project.open(browser, {}, ["--as", "chief"]);
  await page.getByRole("grid").waitFor();
  await pressKeys(page, "g", "ArrowDown", "End", "ArrowLeft", "Enter");
  await page.getByRole("link", { name: "Read and answer" }).waitFor();
  await pressKeys(page, "Escape");
  assert.equal(await page.locator(".grid:focus").count(), 1);
  await pressKeys(page, "Enter", "Tab", "Tab", "Enter");
  await page.getByRole("article").getByText("post/bees/approve").waitFor();
  assert.equal(await page.locator("input:checked").count(), 0);
  await pressKeys(page, "a", "ArrowDown", "Tab");
  await page.keyboard.type("name the dance");
  await pressKeys(page, "Control+Enter");

  await page.getByRole("article").getByText("post/ants/approve").waitFor();
  const [{ by, summary, reason }] = project.run("log", "post/bees/approve").events;
  assert.deepEqual([by, summary, reason], ["chief", "chose `not-yet`", "name the dance"]);
  await pressKeys(page, "a", "Space", "Enter");
  await page.getByText("Nothing to decide").waitFor();
  await pressKeys(page, "p");
  await page.getByText("SENT_BACK").waitFor();
  await pressKeys(page, "h");
  await page.getByRole("blockquote").getByText("name the dance").waitFor();
});

defineScenario(
  "a card that changes keeps the note, drops the choice and shows the diff",
  async (project) => {
    project.propose("bees");
    project.run("decide", "post/bees/approve", "yes");
    project.write("posts/bees/draft.md", TEXT.replace("dance", "waggle"));
    project.review("bees");
    const page = await project.open(browser);
    await page.getByRole("link", { name: "Decisions" }).click();
    await page.getByRole("radio", { name: "yes" }).check();
    await page.getByLabel("Note").fill("looks right");
    assert.deepEqual(await page.locator("del, ins").allTextContents(), ["dance", "waggle"]);

    // For a moment the card is not there at all: the review is stale.
    project.write("posts/bees/draft.md", TEXT.replace("dance", "hum"));
    await page.getByText("Nothing to decide").waitFor();
    project.review("bees");
    await page.getByText("This changed while it was open").waitFor();
    assert.deepEqual(await page.locator("ins").allTextContents(), ["hum"]);
    assert.equal(await page.locator("input:checked").count(), 0);
    assert.equal(await page.getByLabel("Note").inputValue(), "looks right");
  },
);

defineScenario("project text is never markup", async (project) => {
  const markup = "<img src=x onerror=document.title=1>";
  const name = "x&amp;#y\u202e";
  project.write("posts/<b>invalid/brief.md", TEXT);
  project.replace(ROUTE, "Blog post", markup);
  project.replace(ROUTE, "Put this", markup);
  project.propose(name, `${TEXT}\n${markup}\n\n<script>1</script> [a](javascript:1) ![b](b.png)`);
  const page = await project.open(browser);
  await page.getByRole("heading", { name: markup }).waitFor();
  await page.getByRole("rowheader", { name: "x&amp;#y\\u{202e}" }).waitFor();
  await page.getByRole("rowheader", { name: "<b>invalid" }).waitFor();
  await pressKeys(page, "d");
  await page.getByRole("heading", { name: `${markup} post` }).waitFor();
  const prose = String(await page.locator(".prose").first().textContent());
  for (const kept of [markup, "<script>1</script>", "(javascript:1)", "(b.png)"]) {
    assert.ok(prose.includes(kept), prose);
  }
  assert.equal(await page.locator("main :is(img, script), .prose a").count(), 0);
  await assert.rejects(page.evaluate("document.body.innerHTML = 'x'"), /TrustedHTML/);
});

defineScenario("Chinese is marked as such, and set by its own conventions", async (project) => {
  project.propose("蜜蜂", "**注意：**蜜蜂用舞蹈\n*指路*。");
  const page = await project.open(browser, { locale: "zh-TW" });
  await page.getByLabel("Find a subject").fill("蜂");
  assert.deepEqual(await page.getByRole("rowheader").allTextContents(), ["蜜蜂"]);
  await page.getByRole("link", { name: "Decisions" }).click();
  const prose = page.locator(".prose[lang=zh-TW]");
  assert.equal(await prose.textContent(), "注意：蜜蜂用舞蹈指路。");
  assert.equal(await prose.locator("strong").textContent(), "注意：");
  const emphasis = await prose.locator("em").evaluate((element) => {
    const style = getComputedStyle(element);
    return [style.fontStyle, style.textEmphasisStyle];
  });
  assert.deepEqual(emphasis, ["normal", "dot"]);
});

defineScenario(
  "a large grid renders only the visible rows, and reaches the last",
  async (project) => {
    for (let number = 1; number <= 2000; number++) project.write(`posts/p${number}/brief.md`, "x");
    project.write("posts/p1500/brief.md", "");
    const page = await project.open(browser);
    await page.getByRole("rowheader", { name: "bees" }).waitFor();
    await pressKeys(page, "g", "Control+End", "Enter");
    await page.getByRole("complementary").getByText("post / p2000").waitFor();
    await page.getByRole("rowheader", { name: "p2000" }).waitFor();
    assert.ok((await page.getByRole("row").count()) < 50);
    await page.getByRole("button", { name: "blocked 1", exact: true }).click();
    assert.deepEqual(await page.getByRole("rowheader").allTextContents(), ["p1500"]);
  },
);

defineScenario("a dry run shows cards and takes no answer", async (project) => {
  project.propose("bees");
  const page = await project.open(browser, {}, ["--set", "min_words=1"]);
  await page.getByRole("link", { name: "Decisions" }).click();
  await page.getByText("This board only reads").waitFor();
  assert.equal(await page.getByRole("button", { name: "Answer" }).count(), 0);
});

defineScenario("a report of the rules is shown as text, and follows its files", async (project) => {
  const report = `[[report]]\nid = "briefs"\ntitle = "Briefs"\nrun = "brief.text"\n\n[[phase]]`;
  project.replace(ROUTE, "[[phase]]", report);
  const page = await project.open(browser);
  await page.getByRole("link", { name: "Briefs" }).click();
  project.write("posts/wasps/brief.md", "| Who |\n|---|\n| <b>Wasps</b> |\n");
  await page.getByRole("cell", { name: "<b>Wasps</b>" }).waitFor();
  assert.equal(await page.locator(".report .prose b").count(), 0);
});

defineScenario("every screen passes axe, in light and dark", async (project) => {
  project.propose("ants");
  project.draft("moths");
  project.review("moths", "revise");
  project.write("posts/wasps/brief.md", "");
  const page = await project.open(browser);
  await page.getByRole("grid").waitFor();
  await page.evaluate(axe.source);
  const screens = {
    n: "Read and answer",
    d: "Your answer",
    p: "ARTIFACT_EMPTY",
    h: "sent back by",
  };
  const backgrounds = new Set();
  for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
    await page.emulateMedia({ colorScheme });
    backgrounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
    for (const [key, text] of Object.entries(screens)) {
      await pressKeys(page, key);
      await page.getByText(text).waitFor();
      /** @type {axe.AxeResults} */
      const { violations } = await page.evaluate("axe.run({ preload: false })");
      const found = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id} ${html}`));
      assert.deepEqual(found, [], `${colorScheme} ${key}`);
    }
  }
  assert.equal(backgrounds.size, 2);
});
