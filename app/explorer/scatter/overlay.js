// Lines over the dots: the outlines of places, and the chain that explains a node.

import { colourOf } from "../theme.js";

/** Each outline has its `cluster`, and `rings` of points in the layout's units. */
export function drawOutlines(svg, outlines, { x, y }) {
  const line = d3.line(
    ([across]) => x(across),
    ([, up]) => y(up),
  );
  const paths = svg.selectAll().data(outlines).join("path").attr("class", "outline");
  paths.attr("d", ({ rings }) => rings.map((ring) => `${line(ring)}Z`).join(""));
  paths.attr("color", ({ cluster }) => d3.color(colourOf(cluster)).darker(0.8));
}

/** `points` are in pixels. */
export function drawChain(svg, points) {
  if (points.length < 2) return;
  const chain = svg.append("g").attr("class", "chain");
  chain.append("path").attr("d", d3.line()(points));
  const stops = chain.selectAll().data(points.slice(1)).join("circle");
  stops.attr("transform", (point) => `translate(${point})`);
  stops.attr("r", (_, place) => (place === points.length - 2 ? 4 : 2));
}
