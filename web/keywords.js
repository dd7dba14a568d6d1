// Keywords follow a prompt that is rewritten: when its horse becomes a duck, so does theirs.

import { app } from "../../scripts/app.js";
import { after, setValue } from "./events.js";

// Words, weights and separators are as in anagram_core/s2co/keywords.py.
const UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af";
const WORD = new RegExp(`[${UNSPACED}]|(?:(?![${UNSPACED}])[\\p{L}\\p{N}\\p{M}])+`, "gu");
const WEIGHT = /:\s*-?[\d.]+\s*\)/g;
const SEPARATOR = /[,，、\n]/;

const plain = (text) => text.normalize().replace(WEIGHT, ")");
const wordsOf = (text) => plain(text).toLowerCase().match(WORD) ?? [];
const holds = (text, phrase) =>
  ` ${wordsOf(text).join(" ")} `.includes(` ${wordsOf(phrase).join(" ")} `);

/** The phrases of `now` that are made of words which `before` lacks. */
function newPhrases(before, now) {
  const known = new Set(wordsOf(before));
  return plain(now)
    .replace(WORD, (word) => (known.has(word.toLowerCase()) ? "," : word))
    .split(/[^\p{L}\p{N}\p{M} '-]/u)
    .map((phrase) => phrase.trim())
    .filter((phrase) => wordsOf(phrase).length);
}

/** A lost keyword becomes the one new phrase, or else is dropped. A mistyped one stays. */
function followed({ text, keywords }, now) {
  const listed = keywords.split(SEPARATOR).map((keyword) => keyword.trim());
  const kept = listed.filter((keyword) => !holds(text, keyword) || holds(now, keyword));
  if (kept.length === listed.length) return keywords;
  const phrases = newPhrases(text, now);
  return [...new Set([...kept, phrases.length === 1 && phrases[0]])].filter(Boolean).join(", ");
}

app.registerExtension({
  name: "anagram.keywords",
  nodeCreated(node) {
    if (node.comfyClass !== "AnagramTextEncode") return;
    const named = (name) => node.widgets.find((widget) => widget.name === name);
    const [text, keywords] = [named("text"), named("keywords")];
    const read = () => ({ text: text.value, keywords: keywords.value });
    // Half-typed prompts are compared with the last one that held the user's own keywords.
    let own = read();
    let last = own;
    after(node, "onConfigure", () => (own = last = read()));
    after(text, "callback", () => {
      if (keywords.value !== last.keywords) own = { ...last, keywords: keywords.value };
      setValue(keywords, followed(own, text.value));
      last = read();
      if (last.keywords === own.keywords) own = last;
      node.setDirtyCanvas(true);
    });
  },
});
