// What lies over the dots: clusters' numbers, the ids of a small graph, and the hovered ring.

import { brief } from "../dom.js";
import { colourOf, theme } from "../theme.js";

const BADGE = 10;

/** The node nearest the middle of each of the first clusters, as `[cluster, node]`. */
export function centralNodes({ x, y }, cluster) {
  const sums = [];
  cluster.forEach((label, node) => {
    if (label < 0) return;
    const sum = (sums[label] ??= { label, x: 0, y: 0, size: 0, least: Infinity, node });
    sum.x += x[node];
    sum.y += y[node];
    sum.size++;
  });
  cluster.forEach((label, node) => {
    if (label < 0) return;
    const sum = sums[label];
    const away = (x[node] - sum.x / sum.size) ** 2 + (y[node] - sum.y / sum.size) ** 2;
    if (away < sum.least) [sum.least, sum.node] = [away, node];
  });
  const first = sums.filter(Boolean).slice(0, theme.mostNumbered);
  return first.map(({ label, node }) => [label, node]);
}

/** `at` gives a node's place. A number that would cover a larger cluster's is left out. */
export function writeLabels(svg, { ids, centres, hovered, radius, at }) {
  const placed = (node) => `translate(${at(node)})`;
  const clear = [];
  for (const [cluster, node] of centres) {
    const [x, y] = at(node);
    const isCovered = clear.some((other) => Math.hypot(other.x - x, other.y - y) < 2 * BADGE);
    if (!isCovered) clear.push({ cluster, node, x, y });
  }
  svg.selectChildren().remove();
  const badges = svg.selectAll().data(clear).join("g").attr("class", "badge");
  badges.attr("transform", ({ node }) => placed(node));
  badges
    .append("circle")
    .attr("r", BADGE)
    .attr("stroke", ({ cluster }) => colourOf(cluster));
  badges.append("text").text(({ cluster }) => cluster);
  const named = ids.length <= theme.mostNamed ? ids : [];
  const names = svg.selectAll().data(named).join("text").attr("class", "name");
  names.text((id) => brief(id).slice(0, 20)).attr("y", -radius - 9);
  names.attr("transform", (_, node) => placed(node));
  if (hovered === null) return;
  svg
    .append("circle")
    .attr("class", "ring")
    .attr("r", radius + 3)
    .attr("transform", placed(hovered));
}
