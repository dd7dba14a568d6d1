"use strict";
// The browser stores each rating on its own, under its picture's key. So tabs do not write over
// each other, and a rating holds in every report that has the picture.
const RATER = "anagram-rater";
const RATING = "anagram-rating-";
const SHEET = "anagram-ratings-"; // version 0.1.0 stored a sheet for each report's first picture

const stored = (key) => JSON.parse(localStorage.getItem(key));

// Methods with the same settings share their pictures.
const contenders = data.pictures.filter(({ method }) => method !== "overlay");
const candidates = new Map(contenders.map((picture) => [picture.picture, picture]));

// This report's own comes last, and so wins where a picture is in two.
function oldSheets() {
  const own = SHEET + data.pictures[0].picture;
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(SHEET));
  return keys.sort().sort((a, b) => (a === own) - (b === own)).map(stored);
}

// Marks by picture, in the order of rating. The report's own order would give the method away.
function ratings() {
  const old = oldSheets().flatMap((sheet) => Object.entries(sheet.ratings));
  const recent = [...candidates.keys()]
    .map((key) => ({ key, ...stored(RATING + key) }))
    .filter(({ marks }) => marks)
    .sort((a, b) => a.time - b.time)
    .map(({ key, marks }) => [key, marks]);
  return new Map([...old, ...recent].filter(([key]) => candidates.has(key)));
}

const rater = () => (localStorage[RATER] ??= crypto.getRandomValues(new Uint32Array(2)).join("-"));

function exportRatings() {
  const content = {
    format: 1,
    rater: rater(),
    aliases: oldSheets().map((sheet) => sheet.rater),
    exported: new Date().toISOString(),
    ratings: Object.fromEntries(ratings()),
  };
  const file = new Blob([JSON.stringify(content, null, 2)], { type: "application/json" });
  make("a", { href: URL.createObjectURL(file), download: "ratings.json" }).click();
}

const form = byId("marks");
const thumbnails = new Map();
let current; // the key of the picture in the form
let correcting = false;

function present(key, marks) {
  [current, correcting] = [key, Boolean(marks)];
  const sides = key ? [0, 1] : [];
  byId("candidate").replaceChildren(...sides.map((side) => figureOf(candidates.get(key), side)));
  form.hidden = !key;
  form.reset();
  for (const [name, mark] of Object.entries(marks ?? {})) form.elements[name].value = mark;
  byId("save").textContent = correcting ? "Save" : "Next";
}

function thumbnailOf(key, marks) {
  if (!thumbnails.has(key)) {
    const alt = candidates.get(key).prompts.join(" / ");
    const image = make("img", { loading: "lazy", src: data.images[key][0], alt });
    const onclick = () => {
      present(key, ratings().get(key));
      refresh();
      scrollTo(0, 0);
    };
    thumbnails.set(key, make("button", { onclick }, image, make("span")));
  }
  const button = thumbnails.get(key);
  button.lastChild.textContent = Object.keys(data.questions).map((name) => marks[name]).join(" · ");
  button.ariaCurrent = key === current;
  return button;
}

// Moves on once the picture in the form is rated, in this tab or in another.
function refresh() {
  const rated = ratings();
  if (!current || (rated.has(current) && !correcting)) {
    const left = [...candidates.keys()].filter((key) => !rated.has(key));
    present(left[Math.floor(Math.random() * left.length)]);
  }
  byId("progress").textContent = `${rated.size} of ${candidates.size} rated.`;
  byId("rated-section").hidden = !rated.size;
  byId("rated").replaceChildren(...[...rated].reverse().map((entry) => thumbnailOf(...entry)));
}

function save() {
  const given = [...new FormData(form)].map(([name, mark]) => [name, Number(mark)]);
  const rating = { time: Date.now(), marks: Object.fromEntries(given) };
  localStorage.setItem(RATING + current, JSON.stringify(rating));
  correcting = false;
  refresh();
}

// Storage can be forbidden or full, and the rater must hear of that before rating on.
function withStorage(action) {
  byId("trouble").hidden = false;
  action();
  byId("trouble").hidden = true;
}

for (const [name, question] of Object.entries(data.questions)) {
  const choices = Array.from({ length: 10 }, (_, below) => {
    const value = below + 1;
    return make("label", {}, make("input", { type: "radio", name, value, required: true }), value);
  });
  form.append(make("fieldset", {}, make("legend", {}, question), ...choices));
}
form.append(make("button", { id: "save" }, "Next"));
form.onsubmit = (event) => {
  event.preventDefault();
  withStorage(save);
};
byId("export").onclick = () => withStorage(exportRatings);
addEventListener("storage", refresh);
withStorage(() => {
  refresh();
  rater(); // named now, so that exporting needs no room in a storage that has filled up
});
