// Lists what the Print node saved, as links that download it.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

const HEIGHT = 64;

function linkTo(file) {
  const href = api.apiURL(`/view?${new URLSearchParams(file)}`);
  const link = document.createElement("a");
  link.style.cssText = "display: block; color: inherit; text-decoration: underline";
  return Object.assign(link, { href, download: file.filename, textContent: file.filename });
}

app.registerExtension({
  name: "anagram.print",
  nodeCreated(node) {
    if (node.comfyClass !== "AnagramPrint") return;
    const list = document.createElement("div");
    list.style.cssText = "overflow: auto; font: 12px/1.6 sans-serif";
    list.textContent = "The saved files will be listed here.";
    const options = { getMinHeight: () => HEIGHT, serialize: false };
    node.addDOMWidget("files", "anagram_files", list, options).serialize = false;
    const earlier = node.onExecuted;
    node.onExecuted = function (output) {
      list.replaceChildren(...output.files.map(linkTo));
      return earlier?.call(this, output);
    };
  },
});
