// Puts the viewer on the Preview node, and a test card on every node that makes a view.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { Viewer } from "./viewer.js";

const VIEW = "ANAGRAM_VIEW";
const WATCH_MS = 300;
const WIDGET_MARGINS = 20;

function addViewer(node, height, addressOf) {
  const viewer = new Viewer(addressOf);
  viewer.element.style.setProperty("--anagram-height", `${height}px`);
  const widget = node.addDOMWidget("viewer", "anagram", viewer.element, {
    getMinHeight: () => height + WIDGET_MARGINS,
    hideOnZoom: false,
    serialize: false, // not sent with the queue
  });
  widget.serialize = false; // nor saved in the workflow
  return viewer;
}

/**
 * Call `react` whenever `read` gives something new. Values change by typing, undo, a new link or a
 * change of tab, and no one event tells of them all under both renderers.
 */
function watch(node, read, react) {
  let timer, last;
  const check = () => {
    const now = read();
    if (now !== last) react((last = now));
  };
  const follow = (event, action) => {
    const earlier = node[event];
    node[event] = function (...values) {
      action();
      return earlier?.apply(this, values);
    };
  };
  follow("onAdded", () => (timer ??= setInterval(check, WATCH_MS)));
  follow("onRemoved", () => (timer = void clearInterval(timer)));
}

function addPreview(node) {
  const addressOf = (filename) =>
    api.apiURL(`/view?${new URLSearchParams({ filename, type: "temp", subfolder: "anagram" })}`);
  const viewer = addViewer(node, 260, addressOf);
  const place = () => (node.graph.isRootGraph ? node.id : `${node.graph.id}:${node.id}`);
  viewer.say("Run the workflow, then click the picture.");
  watch(
    node,
    () => app.nodeOutputs[place()]?.anagram?.[0],
    (filename) => filename && open(viewer, fetch(addressOf(filename))),
  );
}

/** The view nodes that lead to `node`, first to last, or null if a value comes by another link. */
function chainOf(node, seen = []) {
  const linked = node.inputs.filter((input) => input.link != null);
  if (seen.includes(node) || linked.some((input) => input.type !== VIEW)) return null;
  const source = linked.length ? node.getInputNode(node.inputs.indexOf(linked[0])) : null;
  const earlier = source ? chainOf(source, [...seen, node]) : [];
  if (!earlier || !makesView(node)) return earlier;
  const saved = node.widgets.filter((widget) => widget.serialize !== false);
  const values = Object.fromEntries(saved.map(({ name, value }) => [name, value]));
  return node.mode === 0 ? [...earlier, { node: node.comfyClass, values }] : earlier;
}

function addTestCard(node) {
  const viewer = addViewer(node, 150, (address) => address);
  watch(
    node,
    () => JSON.stringify(chainOf(node)),
    async (body) => {
      if (body === "null") return viewer.say("This view depends on a link, so has no test card.");
      await open(viewer, api.fetchApi("/anagram/test_card", { method: "POST", body }));
      viewer.goTo(1);
    },
  );
}

const latest = new WeakMap();

/** Open what the server answers, unless a newer request has been made meanwhile. */
async function open(viewer, request) {
  latest.set(viewer, request);
  const answer = await request
    .then((response) => response.json())
    .catch(() => ({ error: "The server gave no picture. Run the workflow again." }));
  if (latest.get(viewer) !== request) return;
  return answer.error ? viewer.say(answer.error) : viewer.open(answer);
}

const makesView = (node) => node.comfyClass?.startsWith("Anagram") && node.outputs?.[0]?.type === VIEW;

app.registerExtension({
  name: "anagram.viewer",
  init() {
    const href = new URL("viewer.css", import.meta.url);
    document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href }));
  },
  nodeCreated(node) {
    if (node.comfyClass === "AnagramPreview") addPreview(node);
    else if (makesView(node)) addTestCard(node);
  },
});
