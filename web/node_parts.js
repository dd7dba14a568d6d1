// What our nodes need from the editor, in ways that work under both of its renderers.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

const WATCH_MS = 300;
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
}

/** The URL of a file that the server has saved: {filename, subfolder, type}. */
export function addressOf(file) {
  return api.apiURL(`/view?${new URLSearchParams(file)}`);
}

/**
 * Call `react` whenever `read` gives something new. Values change by typing, undo, a new link or a
 * change of tab, and no one event tells of them all.
 */
export function watch(node, read, react) {
  let timer, last;
  const check = () => {
    const now = node.graph ? read() : undefined;
    const text = JSON.stringify(now);
    if (text !== last && now !== undefined) react(now);
    last = text;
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

/** Call `react` with what the node's latest run gave the editor under `key`. */
export function watchOutput(node, key, react) {
  const place = () => (node.graph.isRootGraph ? node.id : `${node.graph.id}:${node.id}`);
  watch(node, () => app.nodeOutputs[place()]?.[key], react);
}
