// A scratch project, the real binary, and its board in Chromium.

/** @import { ChildProcess } from "node:child_process" */
/** @import { Browser, BrowserContextOptions } from "playwright-core" */
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const REPOSITORY = fileURLToPath(new URL("../..", import.meta.url));
const BINARY = process.env.GATEFOLD_BINARY ?? join(REPOSITORY, "target/debug/gatefold");
const ENVIRONMENT = { GATEFOLD_AS: "ann" };

export const TEXT = "Bees dance to show the way.\n";

export function launchBrowser() {
  const onPath = () => execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath: process.env.GATEFOLD_CHROMIUM ?? onPath() });
}

/** A copy of `samples/post`. */
export class Project {
  #tempDirectory = mkdtempSync(join(tmpdir(), "gatefold-"));
  root = join(this.#tempDirectory, "field-notes");
  /** @type {?ChildProcess} */
  #board = null;
  /** @type {string[]} What the page threw, what its policy blocked, and its requests to other origins. */
  errors = [];

  constructor() {
    cpSync(join(REPOSITORY, "samples/post"), this.root, { recursive: true });
  }

  /**
   * @param {string} path
   * @param {string} text
   */
  write(path, text, directory = this.root) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), text);
  }

  /**
   * @param {string} path
   * @param {string} old
   * @param {string} text
   */
  replace(path, old, text) {
    this.write(path, readFileSync(join(this.root, path), "utf8").replace(old, text));
  }

  /** @param {...string} args */
  run(...args) {
    const options = { cwd: this.root, env: ENVIRONMENT, maxBuffer: Infinity };
    return JSON.parse(execFileSync(BINARY, [...args, "--json"], options).toString());
  }

  /**
   * @param {string} task
   * @param {string} worker
   * @param {string} path
   * @param {string} text
   */
  completeTask(task, worker, path, text) {
    this.write(path, text, this.run("open", task, "--as", worker).workspace);
    this.run("complete", task, "--as", worker);
  }

  /** @param {string} name */
  draft(name, text = TEXT) {
    this.write(`posts/${name}/brief.md`, "A brief.\n");
    this.completeTask(`post/${name}/draft`, "ann", `posts/${name}/draft.md`, text);
  }

  /** @param {string} name */
  review(name, verdict = "pass") {
    this.completeTask(
      `post/${name}/review`,
      "bob",
      `posts/${name}/review.json`,
      JSON.stringify({ verdict }),
    );
  }

  /**
   * Takes a post as far as its decision.
   * @param {string} name
   */
  propose(name, text = TEXT) {
    this.draft(name, text);
    this.review(name);
  }

  /**
   * Starts the board, and opens it.
   * @param {Browser} browser
   * @param {BrowserContextOptions} options
   * @param {string[]} flags
   */
  async open(browser, options = {}, flags = []) {
    const board = spawn(BINARY, ["board", "--json", ...flags], {
      cwd: this.root,
      env: ENVIRONMENT,
    });
    this.#board = board;
    const [line] = await once(createInterface({ input: board.stdout }), "line");
    const { url } = JSON.parse(line);
    const page = await browser.newPage({ viewport: { width: 1400, height: 860 }, ...options });
    page.setDefaultTimeout(120_000);
    page.on("pageerror", (error) => this.errors.push(String(error)));
    page.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) this.errors.push(message.text());
    });
    page.on("request", (request) => {
      if (!request.url().startsWith(url)) this.errors.push(request.url());
    });
    await page.goto(url);
    return page;
  }

  stop() {
    this.#board?.kill();
  }

  remove() {
    this.stop();
    rmSync(this.#tempDirectory, { recursive: true, force: true, maxRetries: 5 });
  }
}
