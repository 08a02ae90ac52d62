// Starts `gatefold lsp` for the files that may be rules. The server ignores those that are not.

import { workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

const PATTERNS = [
  "**/gatefold.toml",
  "**/{routes,overlays,rules,tests}/**/*.{toml,rhai}",
  "**/{rules,schemas}/**/*.{md,txt,j2,json,yaml,yml}",
];

/** @type {LanguageClient | undefined} */
let client;

/** @returns {Promise<void>} */
export async function activate() {
  const command = workspace.getConfiguration("gatefold").get("path", "gatefold");
  const documentSelector = PATTERNS.map((pattern) => ({ scheme: "file", pattern }));
  client = new LanguageClient("Gatefold", { command, args: ["lsp"] }, { documentSelector });
  await client.start();
}

/** @returns {Promise<void>} */
export async function deactivate() {
  await client?.stop();
}
