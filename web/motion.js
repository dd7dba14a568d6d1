// Draws one moment of a move. The moves are plain data from anagram_core/render/motion.py, and
// anagram_core/render/frames.py draws the same data for export.

const MOVING_SIDE = 640;
const WARP_SIDE = 384; // a warp is drawn pixel by pixel, so at no more than this size

const mix = (a, b, share) => a + (b - a) * share;

/** The key at `time` in [0, 1], between the two nearest. */
function keyAt(keys, time) {
  const place = time * (keys.length - 1);
  const index = Math.min(Math.floor(place), keys.length - 2);
  const between = (a, b) =>
    Array.isArray(a) ? a.map((each, at) => between(each, b[at])) : mix(a, b, place - index);
  const [first, second] = [keys[index], keys[index + 1]];
  return Object.fromEntries(
    Object.keys(first).map((name) => [name, between(first[name], second[name])]),
  );
}

function cleared(canvas, width, height) {
  return Object.assign(canvas, { width, height }).getContext("2d");
}

export function scratchOf(width, height) {
  return cleared(document.createElement("canvas"), width, height);
}

function drawSprites(context, sprites, key, still) {
  const scene = context.getTransform();
  const placed = (centre, shift, side) =>
    side / 2 + key.spread * (centre + key.travel * shift - side / 2);
  for (const { box, outline, shift, spin } of sprites) {
    const [left, top, right, bottom] = box;
    const [x, y] = [(left + right) / 2, (top + bottom) / 2];
    const [[a, b], [c, d]] = key.spins[spin];
    context.transform(a, c, b, d, placed(x, shift[0], still.width), placed(y, shift[1], still.height));
    context.translate(-x, -y);
    if (outline) {
      context.save();
      context.beginPath();
      for (const point of outline) context.lineTo(...point);
      context.clip();
    }
    const area = [left, top, right - left, bottom - top];
    context.drawImage(still, ...area, ...area);
    if (outline) context.restore();
    context.setTransform(scene);
  }
}

/** Where the place (x, y) of the view looks in the picture, along one axis. All are in [0, 1]. */
function look(field, axis, x, y) {
  const last = field.length - 1;
  const inside = (place) => Math.min(Math.max(place * field.length - 0.5, 0), last - 1e-6);
  const [across, down] = [inside(x), inside(y)];
  const [column, row] = [Math.floor(across), Math.floor(down)];
  const along = (line) => mix(line[column][axis], line[column + 1][axis], across - column);
  return mix(along(field[row]), along(field[row + 1]), down - row);
}

function drawWarp(context, field, key, still) {
  const scale = Math.min(1, WARP_SIDE / Math.max(still.width, still.height));
  const [width, height] = [still.width, still.height].map((side) => Math.round(side * scale));
  const scratch = scratchOf(width, height);
  scratch.drawImage(still, 0, 0, width, height);
  const source = new Uint32Array(scratch.getImageData(0, 0, width, height).data.buffer);
  const warped = scratch.createImageData(width, height);
  const target = new Uint32Array(warped.data.buffer);
  for (let at = 0; at < target.length; at++) {
    const x = ((at % width) + 0.5) / width;
    const y = (Math.floor(at / width) + 0.5) / height;
    const u = mix(x, look(field, 0, x, y), key.travel);
    const v = mix(y, look(field, 1, x, y), key.travel);
    if (u >= 0 && u < 1 && v >= 0 && v < 1) {
      target[at] = source[Math.floor(v * height) * width + Math.floor(u * width)];
    }
  }
  scratch.putImageData(warped, 0, 0);
  context.drawImage(scratch.canvas, 0, 0, still.width, still.height);
}

/** Draw `move` at `time` in [0, 1]. */
export function drawMove(canvas, move, time, stills) {
  const key = keyAt(move.keys, time);
  const [start, end] = [stills[move.start], stills[move.end]];
  const { width, height } = start;
  const scale = MOVING_SIDE / Math.max(width, height);
  const context = cleared(canvas, width * scale, height * scale);
  context.scale(scale, scale);
  context.translate(width / 2, height / 2);
  context.scale(key.zoom, key.zoom);
  context.translate(key.sway[0] * width - width / 2, key.sway[1] * width - height / 2);
  if (move.field) drawWarp(context, move.field, key, start);
  else if (key.blend < 1) drawSprites(context, move.sprites, key, start);
  context.globalAlpha = key.blend;
  context.drawImage(end, 0, 0);
}

/** At rest, the canvas holds the still's own pixels. */
export function drawStill(canvas, still) {
  cleared(canvas, still.width, still.height).drawImage(still, 0, 0);
}
