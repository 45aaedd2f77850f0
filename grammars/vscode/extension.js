// Starts `udsr lsp` for .sr files, and starts it again when the setting `udsr.path` changes.

const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

async function start() {
  const command = vscode.workspace.getConfiguration("udsr").get("path");
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "sr" }));
  client = new LanguageClient("udsr", "udsr", { command, args: ["lsp"] }, { documentSelector });
  try {
    await client.start();
  } catch {
    vscode.window.showErrorMessage(
      `Cannot start "${command} lsp". Install udsr with its lsp extra, and set udsr.path to the command.`,
    );
  }
}

async function deactivate() {
  if (client?.isRunning()) await client.stop();
}

function activate(context) {
  const onChange = (event) => event.affectsConfiguration("udsr.path") && deactivate().then(start);
  context.subscriptions.push(vscode.workspace.onDidChangeConfiguration(onChange));
  return start();
}

module.exports = { activate, deactivate };
