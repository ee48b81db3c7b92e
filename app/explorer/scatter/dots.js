// Dots stamped straight into pixels. Canvas paths are too slow for 200,000 of them, and WebGL
// is slow or missing on the machines without a graphics card that servers are often viewed from.

import { theme } from "../theme.js";

export const NOISE = -1;
/** In place of a cluster, for a node that the run has no row for. */
export const UNLABELLED = -2;

/** The colour of the nodes outside a focus. It is opaque, so that a crowd of them is no darker. */
const FADED = "#e9ecf0";

/** The offsets and coverage of a disc's pixels, in an image of that width. */
function stampOf(radius, width, opacity, hole = 0) {
  const reach = Math.ceil(radius);
  const [offsets, cover] = [[], []];
  for (const [x, y] of d3.cross(d3.range(-reach, reach + 1), d3.range(-reach, reach + 1))) {
    const away = Math.hypot(x, y);
    const share = Math.min(radius + 0.5 - away, hole ? away - hole + 0.5 : 1, 1);
    if (share <= 0) continue;
    offsets.push(y * width + x);
    cover.push(Math.round(256 * share * opacity));
  }
  return { offsets: Int32Array.from(offsets), cover: Int32Array.from(cover) };
}

function packed(colour) {
  const { r, g, b } = d3.rgb(colour);
  return r | (g << 8) | (b << 16);
}

/**
 * Stamp the nodes over an opaque image. `xs` and `ys` are in its pixels.
 * Noise goes underneath, and so do the nodes outside `focus`, a mask or null, which are faded.
 */
export function stampDots(image, { xs, ys, cluster, border, radius, focus }) {
  const { width, height } = image;
  const pixels = new Int32Array(image.data.buffer);
  const colours = Int32Array.from([theme.edge, theme.noise, ...theme.clusters], packed);
  const margin = Math.ceil(radius) + 1;
  const stampsAt = (opacity) => [
    stampOf(radius * theme.smaller.noise, width, opacity, radius * 0.5),
    ...[theme.smaller.noise, theme.smaller.border, 1].map((k) =>
      stampOf(radius * k, width, opacity),
    ),
  ];
  const isAbove = (node) => (focus ? focus[node] === 1 : cluster[node] >= 0);
  const opacity = xs.length < 1000 ? 1 : 0.8;
  const stamps = stampsAt(opacity);
  for (const above of [false, true]) {
    const faded = focus && !above ? packed(FADED) : null;
    for (let node = 0; node < xs.length; node++) {
      const [x, y, label] = [xs[node], ys[node], cluster[node]];
      if (isAbove(node) !== above) continue;
      if (!(x >= margin && y >= margin && x < width - margin && y < height - margin)) continue;
      const stamp = stamps[label < 0 ? label + 2 : 3 - border[node]];
      const colour = faded ?? colours[2 + (label < 0 ? label : label % theme.clusters.length)];
      blend(pixels, ((y + 0.5) | 0) * width + ((x + 0.5) | 0), stamp, colour);
    }
  }
}

/** Red and blue are mixed in one multiplication, and green in another. */
function blend(pixels, centre, { offsets, cover }, colour) {
  const [redBlue, green] = [colour & 0xff00ff, colour & 0xff00];
  for (let place = 0; place < offsets.length; place++) {
    const at = centre + offsets[place];
    const share = cover[place];
    const under = pixels[at];
    const outer = Math.imul(redBlue, share) + Math.imul(under & 0xff00ff, 256 - share);
    const inner = green * share + (under & 0xff00) * (256 - share);
    pixels[at] = 0xff000000 | ((outer >>> 8) & 0xff00ff) | ((inner >>> 8) & 0xff00);
  }
}
