// What lies under the dots: the axes with their grid, or a graph's edges.

import { theme } from "../theme.js";

/**
 * Paint the grid and the edges: with a `focus`, only those within it.
 * `xs` and `ys` are the nodes' places, `ratio` times the scales'.
 */
export function paintBackdrop(context, layout, { x, y, xs, ys, ratio }, focus) {
  const { width, height } = context.canvas;
  context.fillStyle = "white";
  context.fillRect(0, 0, width, height);
  context.fillStyle = theme.grid;
  const [across, up] = ticksOf(layout, x, y);
  for (const tick of across) context.fillRect(Math.round(x(tick) * ratio), 0, ratio, height);
  for (const tick of up) context.fillRect(0, Math.round(y(tick) * ratio), width, ratio);

  const edgeCount = focus?.edgeCount ?? layout.edgeCount;
  context.strokeStyle = theme.edge;
  context.globalAlpha = Math.max(0.1, Math.min(8 / Math.sqrt(edgeCount), 0.6));
  context.lineWidth = edgeCount > 2000 ? 1 : ratio; // hairlines are far quicker
  layout.links?.forEach((others, node) => {
    if (focus && !focus.mask[node]) return;
    context.beginPath();
    for (const other of others) {
      if (focus && !focus.mask[other]) continue;
      context.moveTo(xs[node], ys[node]);
      context.lineTo(xs[other], ys[other]);
    }
    context.stroke();
  });
  context.globalAlpha = 1;
}

function ticksOf({ stats }, x, y) {
  return [
    stats.xAxis ? x.ticks(x.range()[1] / 110) : [],
    stats.yAxis ? y.ticks(y.range()[0] / 80) : [],
  ];
}

/** The room that the axes' words need at the left and at the bottom. */
export const gutters = ({ stats }) => [stats.yAxis ? 62 : 0, stats.xAxis ? 38 : 0];

/** Write the ticks' values and the axes' titles into the gutters. */
export function writeAxes(svg, layout, { x, y }) {
  const [left] = gutters(layout);
  const [width, height] = [x.range()[1], y.range()[0]];
  const [across, up] = ticksOf(layout, x, y);
  const format = (tick, scale) => {
    const isCoarse = d3.tickStep(...scale.domain(), 10) >= 1000;
    return d3.format(isCoarse && Math.abs(tick) < 1e12 ? "~s" : ",.8~g")(tick);
  };
  const words = [
    ...across.map((tick) => [
      format(tick, x),
      `translate(${left + x(tick)},${height + 15})`,
      "middle",
    ]),
    ...up.map((tick) => [format(tick, y), `translate(${left - 6},${y(tick) + 4})`, "end"]),
    [layout.stats.xAxis, `translate(${left + width / 2},${height + 33})`, "middle"],
    [layout.stats.yAxis, `translate(11,${height / 2}) rotate(-90)`, "middle"],
  ];
  svg
    .selectAll("text")
    .data(words)
    .join("text")
    .text(([text]) => text)
    .attr("transform", ([, transform]) => transform)
    .attr("text-anchor", ([, , anchor]) => anchor);
}
