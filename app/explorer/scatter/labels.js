// What lies over the dots: clusters' numbers and keywords, a few nodes' ids, and rings around nodes.

import { brief } from "../dom.js";
import { colourOf, theme } from "../theme.js";

const BADGE = 10;
const FEW_NODES = 30;
const LETTER_WIDTH = 6.2;

/** The node nearest the middle of each of the first clusters, with that cluster's `spread` and `top`. */
export function centralNodes({ x, y }, cluster) {
  const sums = [];
  cluster.forEach((label, node) => {
    if (label < 0) return;
    const sum = (sums[label] ??= {
      label,
      x: 0,
      y: 0,
      size: 0,
      squares: 0,
      top: -Infinity,
      least: Infinity,
      node,
    });
    sum.x += x[node];
    sum.y += y[node];
    sum.size++;
  });
  cluster.forEach((label, node) => {
    if (label < 0) return;
    const sum = sums[label];
    const away = (x[node] - sum.x / sum.size) ** 2 + (y[node] - sum.y / sum.size) ** 2;
    sum.squares += away;
    sum.top = Math.max(sum.top, y[node]);
    if (away < sum.least) [sum.least, sum.node] = [away, node];
  });
  const first = sums.filter(Boolean).slice(0, theme.mostNumbered);
  return first.map(({ label, node, squares, size, top }) => ({
    cluster: label,
    node,
    top,
    size,
    spread: Math.sqrt(squares / size),
  }));
}

/** Where each badge goes: above a cluster that it would hide. One that covers another is left out. */
function placeBadges(view, { centres, captions, at }) {
  const placed = [];
  const [width, height] = [view.x.range()[1], view.y.range()[0]];
  const unit = Math.min(view.x(1) - view.x(0), view.y(0) - view.y(1));
  for (const { cluster, node, top, size, spread } of centres) {
    const [x, middle] = at(node);
    const above = Math.max(view.y(top), middle - 4 * BADGE) - view.radius - BADGE - 2;
    const wouldHide = spread * unit < 3 * BADGE || size < FEW_NODES;
    const y = wouldHide ? Math.max(above, Math.min(middle, BADGE + 1)) : middle;
    const caption = captions.get(cluster) ?? "";
    const length = caption ? LETTER_WIDTH * caption.length + 6 : 0;
    const side = x + BADGE + length > width ? -1 : 1;
    const [left, right] = d3.extent([x - side * BADGE, x + side * (BADGE + length)]);
    const covers = (other) =>
      left < other.right && other.left < right && Math.abs(other.y - y) < 2.2 * BADGE;
    const isInView = x > 0 && x < width && y > 0 && y < height;
    if (isInView && !placed.some(covers))
      placed.push({ cluster, x, y, left, right, side, caption });
  }
  return placed;
}

/** Where each node's id goes: below it, or else above it, or nowhere if both would cover another. */
function placeNames({ radius }, { names, at }) {
  const placed = [];
  for (const [node, id] of names) {
    const [[x, middle], text] = [at(node), brief(id).slice(0, 20)];
    const half = (LETTER_WIDTH * text.length) / 2;
    const isClear = (y) =>
      placed.every(
        (other) => Math.abs(other.x - x) > half + other.half || Math.abs(other.y - y) > 11,
      );
    const y = [middle + radius + 9, middle - radius - 9].find(isClear);
    if (y !== undefined) placed.push({ x, y, half, text });
  }
  return placed;
}

/** `at` gives a node's place, `names` are pairs of a node and its id, and `ringed` are nodes. */
export function writeLabels(svg, view, parts) {
  const { at, ringed } = parts;
  const placed = (node) => `translate(${at(node)})`;
  const badges = svg.selectAll().data(placeBadges(view, parts)).join("g").attr("class", "badge");
  badges.attr("transform", ({ x, y }) => `translate(${x},${y})`);
  badges
    .append("circle")
    .attr("r", BADGE)
    .attr("stroke", ({ cluster }) => colourOf(cluster));
  badges.append("text").text(({ cluster }) => cluster);
  const captions = badges
    .filter(({ caption }) => caption)
    .append("text")
    .text(({ caption }) => caption);
  captions.attr("class", ({ side }) => `name ${side > 0 ? "after" : "before"}`);
  captions.attr("x", ({ side }) => side * (BADGE + 4));
  const ids = svg.selectAll().data(placeNames(view, parts)).join("text").attr("class", "name");
  ids.text(({ text }) => text).attr("transform", ({ x, y }) => `translate(${x},${y})`);
  const rings = svg.selectAll().data(ringed).join("circle").attr("class", "ring");
  rings.attr("r", view.radius + 3).attr("transform", placed);
}
