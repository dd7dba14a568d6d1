// The editor gives a node or a widget one callback for each event, which extensions must share.

/** Call `action` after whatever `owner[event]` does already. */
export function after(owner, event, action) {
  const earlier = owner[event];
  owner[event] = function (...values) {
    const result = earlier?.apply(this, values);
    action(...values);
    return result;
  };
}

/** Older editors' Nodes 2.0 learn of a widget's new value only through its callback. */
export function setValue(widget, value) {
  if (widget.value === value) return;
  widget.value = value;
  widget.callback?.(value);
}
