// Lists what the Print node saved, as links that download it.

import { app } from "../../scripts/app.js";
import { addElement, addressOf, watchOutput } from "./node_parts.js";

function linkTo(file) {
  const link = document.createElement("a");
  link.style.cssText = "display: block; color: inherit; text-decoration: underline";
  const name = file.filename;
  return Object.assign(link, { href: addressOf(file), download: name, textContent: name });
}

app.registerExtension({
  name: "anagram.print",
  nodeCreated(node) {
    if (node.comfyClass !== "AnagramPrint") return;
    const list = document.createElement("div");
    list.style.cssText = "overflow: auto; font: 12px/1.6 sans-serif";
    list.textContent = "The saved files will be listed here.";
    addElement(node, "files", list, 44);
    watchOutput(node, "files", (files) => list.replaceChildren(...files.map(linkTo)));
  },
});
