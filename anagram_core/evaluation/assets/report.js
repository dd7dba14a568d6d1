"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

// Strings become text nodes, so a prompt is never read as markup.
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const percent = (value) => `${(100 * value).toFixed(1)}%`;
const decimals = (digits) => (value) => value.toFixed(digits);

function showSummary() {
  const hardware = [...new Set(data.pictures.map((picture) => picture.hardware))].join("; ");
  const pairs = new Set(data.pictures.map(({ prompts }) => JSON.stringify(prompts))).size;
  byId("about").textContent =
    `Model: ${data.model}. Judge: ${data.judge}. A success is a picture in whose every view the ` +
    `judge names the right subject among ${data.subjects.length}, and which is no ghost: a double ` +
    `exposure, as an overlay is. The ghost test is right on at least ` +
    `${percent(Math.min(...Object.values(data.ghost_test_accuracy)))} of its held-out examples. ` +
    `Ranges are 95% intervals, ` +
    `${pairs > 1 ? `from ${pairs} prompt pairs` : "for this one prompt pair"}. Timed on: ${hardware}.`;
  const columns = [
    ["success", "success", percent],
    ["named right", "named_right", percent],
    ["ghosts", "ghost", percent],
    ["A_min", "a_min", decimals(3)],
    ["A_avg", "a_avg", decimals(3)],
    ["concealment", "concealment", decimals(3)],
    ["side by side", "side_by_side", decimals(2)],
    ["structure left", "structure_left", decimals(2)],
    ["diverged", "diverged", percent],
    ["rows", "rows", decimals(0)],
    ["seconds", "seconds", (value) => value.toPrecision(3)],
  ];
  const headings = ["method", "pictures", ...columns.map(([title]) => title)];
  byId("summary").append(make("tr", {}, ...headings.map((title) => make("th", {}, title))));
  for (const [method, row] of Object.entries(data.summary)) {
    const cells = columns.map(([, key, show]) => {
      const [low, high] = [show(row[key].low), show(row[key].high)];
      const range = low === high ? [] : [make("small", {}, `${low} to ${high}`)];
      return make("td", {}, show(row[key].mean), ...range);
    });
    const lead = [method, row.count].map((text) => make("td", {}, text));
    byId("summary").append(make("tr", {}, ...lead, ...cells));
  }
}

const colourOf = (index) => `hsl(${(137 * index) % 360} 65% 38%)`;

function showLegend() {
  const item = (method, index) => make("li", { style: `color: ${colourOf(index)}` }, method);
  byId("legend").append(...Object.keys(data.summary).map(item));
}

// Drawn at the page's width, since scaling it down to a phone's would shrink the text.
function showChart() {
  const chart = byId("chart");
  chart.replaceChildren();
  const draw = (tag, attributes, text = "") => {
    const element = document.createElementNS(chart.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    chart.append(element);
  };
  const rows = Object.entries(data.summary);
  const slowest = 1.05 * Math.max(...rows.map(([, row]) => row.seconds.mean));
  const best = Math.max(0.1, ...rows.map(([, row]) => row.success.high));
  const x = (seconds) => 60 + ((chart.clientWidth - 80) * seconds) / slowest;
  const y = (success) => 295 - (280 * success) / best;
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    const [height, seconds] = [y(share * best), share * slowest];
    draw("line", { x1: x(0), x2: x(slowest), y1: height, y2: height, stroke: "#ddd" });
    draw("text", { x: 52, y: height + 4, "text-anchor": "end" }, percent(share * best));
    draw("text", { x: x(seconds), y: 313, "text-anchor": "middle" }, seconds.toPrecision(2));
  }
  draw("text", { x: x(slowest / 2), y: 334, "text-anchor": "middle" }, "seconds a picture");
  rows.forEach(([method, { seconds, success }], index) => {
    const colour = colourOf(index);
    const at = x(seconds.mean);
    draw("line", { x1: at, x2: at, y1: y(success.low), y2: y(success.high), stroke: colour });
    draw("circle", { cx: at, cy: y(success.mean), r: 9, fill: colour });
    draw("text", { x: at, y: y(success.mean) + 4, fill: "white", "text-anchor": "middle" }, index + 1);
  });
}

function transformOf(name) {
  const view = data.views[name];
  const [across, down] = [view.flips_columns ? -1 : 1, view.flips_rows ? -1 : 1];
  if (view.transposes) {
    return across === down ? `rotate3d(1, ${across}, 0, 180deg)` : `rotate(${90 * down}deg)`;
  }
  return across === down ? "rotate(180deg)" : `scale(${across}, ${down})`;
}

function figureOf(picture, side, note = () => "") {
  const image = make("img", { loading: "lazy" });
  const [upright, moved] = data.images[picture.picture];
  const caption = make("figcaption");
  const show = () => {
    image.src = side && moved ? moved : upright;
    image.style.transform = side && !moved ? transformOf(picture.view) : "none";
    image.alt = picture.prompts[side];
    caption.replaceChildren(picture.prompts[side], make("small", {}, note(side)));
  };
  const turn = () => {
    side = 1 - side;
    show();
  };
  show();
  return make("figure", {}, make("button", { onclick: turn }, image), caption);
}

function showGallery() {
  const figures = data.pictures
    .filter(({ method }) => method === byId("method").value)
    .filter(({ success }) => success || !byId("successes").checked)
    .map((picture) =>
      figureOf(picture, 0, (side) => {
        const verdict = picture.success ? "✓" : picture.ghost ? "✗ ghost;" : "✗";
        return `${verdict} seen as ${picture.named[side]}; A_min ${picture.a_min.toFixed(3)}`;
      }),
    );
  byId("gallery").replaceChildren(...figures);
}

function showPage() {
  const rating = location.hash === "#rate";
  byId("results-page").hidden = rating;
  byId("rate-page").hidden = !rating;
}

byId("method").append(...data.methods.map((method) => make("option", { value: method }, method)));
byId("method").onchange = byId("successes").onchange = showGallery;
addEventListener("hashchange", showPage);
showPage();
showSummary();
showLegend();
showGallery();
new ResizeObserver(showChart).observe(byId("legend"));
