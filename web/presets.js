// The Sampler's widgets show the preset's values for the connected model. Until the user changes
// one, it is saved and queued as unset, so it is the server that decides.

import { app } from "../../scripts/app.js";
import { after, setValue } from "./events.js";
import { watch } from "./node_parts.js";

let table; // see nodes/presets.py

/** Those in subgraphs too. */
function allNodes() {
  const root = app.rootGraph ?? app.graph;
  return [root, ...root.subgraphs.values()].flatMap((graph) => graph.nodes);
}

/** The node that loads the model on a link, past patches and reroutes and through subgraphs. */
function loaderOf(graph, link, seen = new Set()) {
  if (!link || seen.has(link)) return null;
  seen.add(link);
  const node = graph.getNodeById(link.origin_id);
  if (!node) {
    const outer = allNodes().find((each) => each.subgraph === graph);
    const entering = outer?.graph.getLink(outer.inputs[link.origin_slot]?.link);
    return loaderOf(outer?.graph, entering, seen);
  }
  if (node.subgraph) {
    const [inner] = node.subgraph.outputNode.slots[link.origin_slot].getLinks();
    return loaderOf(node.subgraph, inner, seen);
  }
  const slot = node.isVirtualNode ? 0 : node.inputs.findIndex(({ type }) => type === "MODEL");
  return slot < 0 ? node : loaderOf(graph, node.getInputLink(slot), seen);
}

function followPreset(node) {
  const named = (name) => node.widgets.find((widget) => widget.name === name);
  const preset = named("preset");
  const widgets = Object.keys(table.widgets).map(named);
  const unset = (widget) => table.widgets[widget.name].unset;
  const filled = new Map(); // what each untouched widget was given to show
  const follows = (widget) => [unset(widget), filled.get(widget)].includes(widget.value);
  const stored = (widget) => (follows(widget) ? unset(widget) : widget.value);
  const presets = () => {
    const link = node.graph && node.getInputLink(node.findInputSlot("model"));
    return table.loaders[loaderOf(node.graph, link)?.comfyClass] ?? table.others;
  };
  const fill = () => {
    const values = presets()[preset.value];
    for (const widget of widgets) {
      if (values && follows(widget)) {
        setValue(widget, values[widget.name]);
        filled.set(widget, widget.value);
      } else filled.delete(widget);
    }
    node.setDirtyCanvas(true);
  };

  for (const widget of widgets) {
    widget.options.min = table.widgets[widget.name].min;
    widget.serializeValue = () => stored(widget);
    after(widget, "callback", () => filled.delete(widget));
  }
  let chosen = preset.value;
  after(preset, "callback", () => {
    if (preset.value === chosen) return; // a linked Primitive sets it again at each run
    chosen = preset.value;
    for (const widget of widgets) widget.value = unset(widget);
    fill();
  });
  after(node, "onConfigure", () => {
    chosen = preset.value;
    filled.clear();
  });
  after(node, "onSerialize", ({ widgets_values: listed, widgets_values_named: byName }) => {
    for (const widget of widgets) {
      if (listed) listed[node.widgets.indexOf(widget)] = stored(widget);
      if (byName) byName[widget.name] = stored(widget);
    }
  });
  watch(node, () => [presets()[preset.value], widgets.map(({ value }) => value)], fill);
}

app.registerExtension({
  name: "anagram.presets",
  beforeRegisterNodeDef(_, { name, input }) {
    if (name === "AnagramSampler") table = input.required.preset[1].anagram_presets;
  },
  nodeCreated(node) {
    if (node.comfyClass === "AnagramSampler") followPreset(node);
  },
});
