// What our nodes need from the editor, in ways that work under both of its renderers.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { after } from "./events.js";

const WATCH_MS = 300;
const RETRY_MS = 2000;
const WIDGET_MARGINS = 20;

/** Put an element on a node. It is neither sent with the queue nor saved in the workflow. */
export function addElement(node, name, element, height) {
  element.style.minHeight = `${height}px`;
  const widget = node.addDOMWidget(name, "anagram", element, {
    getMinHeight: () => height + WIDGET_MARGINS,
    hideOnZoom: false,
    serialize: false,
  });
  widget.serialize = false;
  element.dataset.captureWheel = true; // or Nodes 2.0 would let nothing in it scroll
  element.addEventListener("wheel", passWheelOn, { passive: false });
}

/** The wheel zooms the graph over an element too, unless there is something to scroll. */
function passWheelOn(event) {
  const path = event.composedPath();
  const scrolls = (part) =>
    part.scrollHeight > part.clientHeight && getComputedStyle(part).overflowY === "auto";
  if (!event.ctrlKey && path.slice(0, path.indexOf(event.currentTarget) + 1).some(scrolls)) return;
  event.preventDefault();
  event.stopPropagation();
  app.canvas.canvas.dispatchEvent(new WheelEvent("wheel", event));
}

/** The URL of a file that the server has saved: {filename, subfolder, type}. */
export function addressOf(file) {
  return api.apiURL(`/view?${new URLSearchParams(file)}`);
}

/**
 * Call `react` whenever `read` gives something new. Values change by typing, undo, a new link or a
 * change of tab, and no one event tells of them all. One reaction ends before the next begins, and
 * one that gives `false` is tried again.
 */
export function watch(node, read, react) {
  let timer, last, busy;
  const check = async () => {
    if (busy) return;
    const now = node.graph ? read() : undefined;
    const text = JSON.stringify(now);
    if (text === last) return;
    last = text;
    if (now === undefined) return;
    busy = true;
    try {
      if ((await react(now)) !== false) return;
      last = undefined;
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    } finally {
      busy = false;
    }
  };
  after(node, "onAdded", () => (timer ??= setInterval(check, WATCH_MS)));
  after(node, "onRemoved", () => (timer = void clearInterval(timer)));
}

/** Call `react` with what the node's latest run gave the editor under `key`. */
export function watchOutput(node, key, react) {
  const place = () => (node.graph.isRootGraph ? node.id : `${node.graph.id}:${node.id}`);
  watch(node, () => app.nodeOutputs[place()]?.[key], react);
}
