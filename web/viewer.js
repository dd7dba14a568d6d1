// The viewer: a picture that moves to each of its views. It knows nothing of the editor.
// What it shows comes from anagram_core/render/viewer.py.

import { button, element, stepper } from "./elements.js";
import { drawMove, drawStill, scratchOf } from "./motion.js";

const OVERLAY_OPACITY = 0.65;
const GONE = "The server no longer has this picture. Run the workflow again.";
const SILENT = "The server does not answer. Trying again…";
const stillness = matchMedia("(prefers-reduced-motion: reduce)");

async function loadImage(address) {
  const image = Object.assign(new Image(), { src: address });
  await image.decode();
  return image;
}

function overlaid(still, overlay) {
  const context = scratchOf(still.width, still.height);
  context.drawImage(still, 0, 0);
  context.globalAlpha = OVERLAY_OPACITY;
  context.drawImage(overlay, 0, 0, still.width, still.height);
  return context.canvas;
}

export class Viewer {
  #show = null;
  #stills = [];
  #picture = 0;
  #overlay = null;
  #view = 0; // where the picture rests, or last rested
  #goal = 0;
  #moving = false;
  #loads = 0;

  /** `addressOf` turns the name of an image into its URL. */
  constructor(addressOf) {
    this.addressOf = addressOf;
    this.canvas = element("canvas", "picture", {
      title: "Click, or press Space, for the next view",
      onclick: () => this.next(),
    });
    this.message = element("p", "message");
    this.captions = element("div", "captions");
    this.tools = element("div", "tools");
    const stage = element("div", "stage", {}, this.canvas, this.message);
    this.element = element("div", "viewer", { tabIndex: 0 }, stage, this.captions, this.tools);
    this.element.addEventListener("keydown", (event) => this.#onKey(event));
    // The buttons are remade at each change, so the keyboard stays with the viewer itself.
    this.element.addEventListener("click", () => this.element.focus({ preventScroll: true }));
    this.element.addEventListener("pointerdown", (event) => event.stopPropagation());
  }

  /** Show words in place of a picture. */
  say(text) {
    this.#show = null;
    this.#loads++;
    this.canvas.hidden = true;
    this.message.textContent = text;
    this.captions.replaceChildren();
    this.tools.replaceChildren();
    delete this.element.dataset.view;
  }

  /** Show what the server answers, and return whether it did answer. */
  async open(request) {
    const read = (answer) => (answer.status === 404 ? { error: GONE } : answer.json());
    const show = await request.then(read).catch(() => null);
    this.say(show ? (show.error ?? "") : SILENT);
    if (!show?.pictures) return Boolean(show);
    this.#show = show;
    this.#picture = this.#view = this.#goal = 0;
    this.#moving = false;
    this.#stills = [];
    if (!(this.#overlay in show.pictures[0].overlays)) this.#overlay = null;
    await this.#load();
    return true;
  }

  next() {
    if (this.#show) this.goTo((this.#goal + 1) % this.#show.legs.length);
  }

  async goTo(view) {
    const show = this.#show;
    if (!show || !this.#stills.length || view >= show.legs.length) return;
    this.#goal = view;
    this.#drawControls();
    if (this.#moving) return;
    this.#moving = true;
    delete this.element.dataset.view;
    while (this.#view !== this.#goal) {
      for (const [move, backward] of stillness.matches ? [] : show.legs[this.#view]) {
        await this.#play(show, show.moves[move], backward);
        if (this.#show !== show) return;
      }
      this.#view = (this.#view + 1) % show.legs.length;
    }
    this.#moving = false;
    this.#rest();
  }

  async #play(show, move, backward) {
    const start = performance.now();
    for (let time = 0; time < 1 && this.#show === show; ) {
      drawMove(this.canvas, move, backward ? 1 - time : time, this.#stills);
      await new Promise(requestAnimationFrame);
      time = (performance.now() - start) / 1000 / move.seconds;
    }
  }

  #rest() {
    drawStill(this.canvas, this.#stills[this.#show.rests[this.#view]]);
    this.element.dataset.view = this.#view + 1;
  }

  async #load() {
    const load = ++this.#loads;
    const { stills, overlays } = this.#show.pictures[this.#picture];
    const image = (name) => loadImage(this.addressOf(name));
    const layered = async (name, at) =>
      this.#overlay
        ? overlaid(await image(name), await image(overlays[this.#overlay][at]))
        : image(name);
    const loaded = await Promise.all(stills.map(layered)).catch(() => null);
    if (load !== this.#loads) return;
    if (!loaded) return this.say(GONE);
    this.#stills = loaded;
    this.canvas.hidden = false;
    this.#drawControls();
    if (!this.#moving) this.#rest();
  }

  #pick(picture) {
    const count = this.#show.pictures.length;
    this.#picture = (picture + count) % count;
    this.#load();
  }

  #toggle(overlay) {
    if (!(overlay in this.#show.pictures[0].overlays)) return;
    this.#overlay = overlay === this.#overlay ? null : overlay;
    this.#load();
  }

  #drawControls() {
    const { captions, pictures } = this.#show;
    const { scores, overlays } = pictures[this.#picture];
    const caption = (text, view) =>
      button(
        "caption",
        text,
        view === this.#goal,
        () => this.goTo(view),
        element("span", "number", {}, view + 1),
        element("span", "words", {}, text),
        element("span", "score", {}, scores[view]?.toFixed(3) ?? ""),
      );
    const toggle = (name) =>
      button("tool", `Key: ${name[0]}`, name === this.#overlay, () => this.#toggle(name), name);
    this.captions.replaceChildren(...captions.map(caption));
    this.tools.replaceChildren(
      ...stepper(this.#picture, pictures.length, (picture) => this.#pick(picture)),
      ...Object.keys(overlays).map(toggle),
    );
  }

  #onKey(event) {
    const action = {
      " ": () => this.next(),
      arrowleft: () => this.#pick(this.#picture - 1),
      arrowright: () => this.#pick(this.#picture + 1),
      a: () => this.#toggle("attention"),
      f: () => this.#toggle("fusion"),
      ...Object.fromEntries([1, 2, 3, 4].map((key) => [key, () => this.goTo(key - 1)])),
    }[event.key.toLowerCase()];
    if (!action || !this.#show || event.ctrlKey || event.metaKey || event.altKey) return;
    // The editor has shortcuts of its own on these keys.
    event.preventDefault();
    event.stopPropagation();
    action();
  }
}
