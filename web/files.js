// What Animate and Print have saved: links that download each file, and a player for animations.

import { app } from "../../scripts/app.js";
import { element, stepper } from "./elements.js";
import { addElement, addressOf, watchOutput } from "./node_parts.js";

function linkTo(file) {
  const name = file.filename;
  return element("a", "link", { href: addressOf(file), download: name }, name);
}

function addList(node) {
  const list = element("div", "files", {}, "The saved files will be listed here.");
  addElement(node, "files", list, 44);
  watchOutput(node, "files", (files) => list.replaceChildren(...files.map(linkTo)));
}

function addPlayer(node) {
  const [stage, tools, list] = ["stage", "tools", "files"].map((name) => element("div", name));
  const say = (text) => stage.replaceChildren(element("p", "message", {}, text));
  const play = (files, at) => {
    const isVideo = files[at].filename.endsWith(".mp4");
    const looping = isVideo ? { autoplay: true, muted: true, loop: true, controls: true } : {};
    const movie = element(isVideo ? "video" : "img", "movie", { ...looping, draggable: false });
    movie.onerror = () => movie.parentNode && say("It is gone, or this browser cannot play it.");
    movie.src = addressOf(files[at]);
    stage.replaceChildren(movie);
    tools.replaceChildren(...stepper(at, files.length, (next) => play(files, next)));
  };
  say("Run the workflow to see the animation.");
  const player = element("div", "viewer", {}, stage, tools, list);
  player.addEventListener("pointerdown", (event) => event.stopPropagation());
  addElement(node, "player", player, 260);
  watchOutput(node, "files", (files) => {
    list.replaceChildren(...files.map(linkTo));
    tools.replaceChildren();
    if (files.length) play(files, 0);
    else say("No file was saved. The frames went to the output.");
  });
}

/** Fill in %date:…% and %Node.widget%, as the editor does for its own nodes that save. */
function fillInPrefix(node) {
  const prefix = node.widgets.find((widget) => widget.name === "filename_prefix");
  prefix.serializeValue = () => window.comfyAPI.utils.applyTextReplacements(app, prefix.value);
}

app.registerExtension({
  name: "anagram.files",
  nodeCreated(node) {
    const addPart = { AnagramAnimate: addPlayer, AnagramPrint: addList }[node.comfyClass];
    if (!addPart) return;
    addPart(node);
    fillInPrefix(node);
  },
});
