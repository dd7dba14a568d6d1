// Shows our warnings and refusals whole, until the next run. The editor's own places for them
// cut them short, hide them behind a button, or forget them when the job ends.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

const STYLE = `
  position: fixed; bottom: 24px; left: 50%; translate: -50%; z-index: 1000; box-sizing: border-box;
  width: min(560px, 90vw); max-height: 40vh; overflow: auto; overflow-wrap: anywhere;
  padding: 4px 36px 4px 14px; border: 1px solid #d9a441; border-radius: 8px;
  background: #3b2f17; color: #fff; font: 14px/1.4 sans-serif`;
const CLOSE_STYLE = `
  position: absolute; top: 6px; right: 6px; border: 0; background: none; color: inherit;
  font-size: 20px; cursor: pointer`;

function make(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

app.registerExtension({
  name: "anagram.notices",
  setup() {
    const panel = make("div", { className: "anagram-notices", role: "status", style: STYLE });
    const close = make("button", { textContent: "×", ariaLabel: "Close", style: CLOSE_STYLE });
    const shown = new Set();
    const clear = () => {
      shown.clear();
      panel.replaceChildren(close);
      panel.remove();
    };
    const show = (text) => {
      if (shown.has(text)) return;
      shown.add(text);
      panel.append(make("p", { textContent: `Anagram: ${text}`, style: "margin: 8px 0" }));
      document.body.append(panel);
    };
    clear();
    close.addEventListener("click", clear);
    api.addEventListener("execution_start", clear);
    api.addEventListener("executed", ({ detail }) => detail.output?.anagram_notices?.forEach(show));
    api.addEventListener("execution_error", ({ detail }) => {
      if (detail.exception_type.endsWith("AnagramError")) show(detail.exception_message.trim());
    });
  },
});
