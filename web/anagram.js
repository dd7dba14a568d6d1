// Puts the viewer on the Preview node, and a test card on every node that makes a view.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { addElement, addressOf, watch, watchOutput } from "./node_parts.js";
import { chainOf, makesView } from "./view_chain.js";
import { Viewer } from "./viewer.js";

const PATIENCE_MS = 30_000;

function addPreview(node) {
  const published = (filename) => addressOf({ filename, subfolder: "anagram", type: "temp" });
  const viewer = new Viewer(published);
  addElement(node, "viewer", viewer.element, 260);
  viewer.say("Run the workflow, then click the picture.");
  watchOutput(node, "anagram", ([filename]) => viewer.open(fetch(published(filename))));
}

function addTestCard(node) {
  const viewer = new Viewer((address) => address);
  viewer.element.classList.add("anagram-card");
  addElement(node, "viewer", viewer.element, 150);
  const show = async (chain) => {
    if (!chain) return viewer.say("This view depends on another node, so has no test card.");
    const [body, signal] = [JSON.stringify(chain), AbortSignal.timeout(PATIENCE_MS)];
    const request = api.fetchApi("/anagram/test_card", { method: "POST", body, signal });
    if (!(await viewer.open(request))) return false;
    viewer.goTo(1);
  };
  let before;
  const settled = () => {
    const chain = chainOf(node);
    const isStill = JSON.stringify(chain) === before;
    before = JSON.stringify(chain);
    return isStill ? chain : undefined; // a setting that is being dragged asks for no card
  };
  watch(node, settled, show);
}

app.registerExtension({
  name: "anagram.viewer",
  init() {
    const link = { rel: "stylesheet", href: new URL("viewer.css", import.meta.url) };
    document.head.append(Object.assign(document.createElement("link"), link));
  },
  nodeCreated(node) {
    if (node.comfyClass === "AnagramPreview") addPreview(node);
    else if (makesView(node)) addTestCard(node);
  },
});
