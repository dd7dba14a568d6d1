// Puts the viewer on the Preview node, and a test card on every node that makes a view.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { addElement, addressOf, watch, watchOutput } from "./node_parts.js";
import { Viewer } from "./viewer.js";

const VIEW = "ANAGRAM_VIEW";
const BYPASSED = 4;

function makesView(node) {
  return node.comfyClass?.startsWith("Anagram") && node.outputs?.[0]?.type === VIEW;
}

function addPreview(node) {
  const published = (filename) => addressOf({ filename, subfolder: "anagram", type: "temp" });
  const viewer = new Viewer(published);
  addElement(node, "viewer", viewer.element, 260);
  viewer.say("Run the workflow, then click the picture.");
  watchOutput(node, "anagram", ([filename]) => viewer.open(fetch(published(filename))));
}

/** The view nodes that lead to `node`, first to last. Null if only a run would tell the view. */
function chainOf(node, later = []) {
  if (!node || later.includes(node) || !(makesView(node) || node.isVirtualNode)) return null;
  const linked = [...node.inputs.keys()].filter((slot) => node.isInputConnected(slot));
  if (makesView(node) && linked.some((slot) => node.inputs[slot].type !== VIEW)) return null;
  const earlier = linked.length ? chainOf(node.getInputNode(linked[0]), [...later, node]) : [];
  if (!earlier || node.isVirtualNode || node.mode === BYPASSED) return earlier;
  const saved = node.widgets.filter((widget) => widget.serialize !== false);
  const values = Object.fromEntries(saved.map(({ name, value }) => [name, value]));
  return [...earlier, { node: node.comfyClass, values }];
}

function addTestCard(node) {
  const viewer = new Viewer((address) => address);
  viewer.element.classList.add("anagram-card");
  addElement(node, "viewer", viewer.element, 150);
  const show = async (chain) => {
    if (!chain) return viewer.say("This view depends on another node, so has no test card.");
    const body = JSON.stringify(chain);
    await viewer.open(api.fetchApi("/anagram/test_card", { method: "POST", body }));
    viewer.goTo(1);
  };
  watch(node, () => chainOf(node), show);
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
