// Which view nodes lead to a node, as a run would find them. The editor's own graphToPrompt cannot
// be polled for that: it makes other nodes' widgets upload files and draw random values.

const VIEW = "ANAGRAM_VIEW";
const MUTED = 2;
const BYPASSED = 4;

export function makesView(node) {
  return node.comfyClass?.startsWith("Anagram") && node.outputs?.[0]?.type === VIEW;
}

/** First to last, with their widgets' values. Null if only a run would tell the view. */
export function chainOf(node) {
  const [first, ...others] = usesOf(node.graph, node.graph.rootGraph).map((hosts) =>
    node.mode === BYPASSED ? chainInto(node, afterSlot(node), hosts, []) : chainTo(node, hosts, []),
  );
  const agree = others.every((other) => JSON.stringify(other) === JSON.stringify(first));
  return agree ? (first ?? null) : null;
}

/** For each use of `graph`, its hosts: the subgraph nodes that hold it, outermost first. */
function usesOf(graph, outer) {
  if (graph === outer) return [[]];
  return outer.nodes
    .filter((node) => node.isSubgraphNode())
    .flatMap((host) => usesOf(graph, host.subgraph).map((hosts) => [host, ...hosts]));
}

/** A subgraph node's own getInputLink gives a link inside it. */
function linkInto(node, slot) {
  return slot < 0 ? null : LGraphNode.prototype.getInputLink.call(node, slot);
}

function afterSlot(node) {
  return node.inputs.findIndex((input) => input.type === VIEW);
}

function chainTo(node, hosts, passed) {
  const saved = node.widgets.filter((widget) => widget.serialize !== false);
  const values = Object.fromEntries(saved.map(({ name, value }) => [name, value]));
  for (const [slot, { name, type }] of node.inputs.entries()) {
    if (type === VIEW || !node.isInputConnected(slot)) continue;
    values[name] = valueInto(node, slot, hosts);
    if (values[name] === undefined) return null;
  }
  const earlier = chainInto(node, afterSlot(node), hosts, passed);
  return earlier && [...earlier, { node: node.comfyClass, values }];
}

/** A setting's value, if it is typed on the node or on a subgraph node round it. */
function valueInto(node, slot, hosts) {
  const link = linkInto(node, slot);
  if (!link) return node.getWidgetFromSlot(node.inputs[slot])?.value;
  if (link.originIsIoNode) return valueInto(hosts.at(-1), link.origin_slot, hosts.slice(0, -1));
}

function chainInto(node, slot, hosts, passed) {
  return chainAlong(linkInto(node, slot), node.graph, hosts, passed);
}

function chainAlong(link, graph, hosts, passed) {
  if (!link) return [];
  const place = `${hosts.map((host) => host.id)}/${link.id}`;
  if (passed.includes(place)) return null; // the links run in a circle
  const [slot, further] = [link.origin_slot, [...passed, place]];
  if (link.originIsIoNode) return chainInto(hosts.at(-1), slot, hosts.slice(0, -1), further);
  const node = graph.getNodeById(link.origin_id);
  if (!node || node.mode === MUTED) return [];
  if (node.mode === BYPASSED) {
    const opposite = node.inputs[slot]?.type === VIEW ? slot : afterSlot(node);
    return chainInto(node, opposite, hosts, further);
  }
  if (node.isSubgraphNode()) {
    const [inner] = node.subgraph.outputNode.slots[slot].getLinks();
    return chainAlong(inner, node.subgraph, [...hosts, node], further);
  }
  if (node.isVirtualNode) return node.inputs[slot] ? chainInto(node, slot, hosts, further) : null;
  return makesView(node) ? chainTo(node, hosts, further) : null;
}
