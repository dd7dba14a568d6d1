// The small parts that the viewer and the player are made of. viewer.css styles them.

/** Text is only ever appended as text, so a prompt that holds HTML stays a prompt. */
export function element(tag, name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.className = `anagram-${name}`;
  made.append(...children);
  return made;
}

export function button(name, title, pressed, onclick, ...children) {
  return element("button", name, { title, ariaPressed: pressed, onclick }, ...children);
}

/** Buttons that call `go` with the place before or after `at` in a batch. None for one picture. */
export function stepper(at, count, go) {
  if (count < 2) return [];
  return [
    button("tool", "The picture before", null, () => go((at + count - 1) % count), "‹"),
    element("span", "count", {}, `${at + 1} / ${count}`),
    button("tool", "The next picture", null, () => go((at + 1) % count), "›"),
  ];
}
