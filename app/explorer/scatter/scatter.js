// The picture of the nodes: fitting, zooming, drawing and pointing.

import { isSame } from "../calls.js";
import { $ } from "../dom.js";
import { update } from "../state.js";
import { radiusFor, theme } from "../theme.js";
import { gutters, paintBackdrop, writeAxes } from "./backdrop.js";
import { stampDots } from "./dots.js";
import { focusOn } from "./focus.js";
import { centralNodes, writeLabels } from "./labels.js";
import { drawChain, drawOutlines } from "./overlay.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const PADDING = 30;
const REACH = 14;
const frame = $("#scatter");
const plot = $("#scatter-plot");
const context = $("#scatter canvas").getContext("2d", { alpha: false, willReadFrequently: true });
const zoom = d3.zoom().scaleExtent([0.02, 5000]).on("zoom", moved);

const NO_MARKS = { captions: new Map(), outlines: [], chain: [], chosen: null };

let layout, labels, centres, view;
let [focus, marks, hovered, isDue] = [null, NO_MARKS, null, false];

/** Show a layout with its labels: `cluster` and `border` for each node, and `describe(node)`. */
export function showScatter(newLayout, newLabels) {
  const isElsewhere = !isSame(newLayout.config, layout?.config) || focus;
  if (newLayout !== layout) view = null;
  [layout, labels, focus, marks] = [newLayout, newLabels, null, NO_MARKS];
  centres = centralNodes(layout, labels.cluster);
  hover(null);
  if (isElsewhere) resetView();
  draw();
}

export function clearScatter() {
  layout = view = focus = null;
  hover(null);
  frame.hidden = true;
}

/** Fill the picture with one cluster and fade the rest, or with null show all. */
export function singleOut(cluster) {
  if (cluster === (focus?.cluster ?? null)) return;
  focus = cluster === null ? null : focusOn(layout, labels.cluster, cluster);
  resetView();
  draw();
}

/**
 * Set some of what is drawn over the dots: clusters' `captions` and `outlines`, the `chosen` node's
 * id, and its `chain` of ids.
 */
export function mark(changes) {
  marks = { ...marks, ...changes };
  if (view) drawLabels();
}

function resetView() {
  d3.select(plot).call(zoom.transform, d3.zoomIdentity);
}

function moved() {
  view = null;
  hover(null);
  drawSoon();
}

function drawSoon() {
  if (!isDue) requestAnimationFrame(() => isDue && draw());
  isDue = true;
}

/** The scales, the nodes' pixels and the backdrop: all that recolouring leaves as it is. */
function makeView() {
  const [left, bottom] = gutters(layout);
  plot.style.inset = `0 0 ${bottom}px ${left}px`;
  const [width, height, ratio] = [
    plot.clientWidth,
    plot.clientHeight,
    Math.min(devicePixelRatio, 2),
  ];
  const [[x0 = 0, x1 = 0], [y0 = 0, y1 = 0]] = (focus ?? layout).extents;
  const padding = Math.min(PADDING, width / 20);
  let across = (width - 2 * padding) / (x1 - x0 || 1);
  let up = (height - 2 * padding) / (y1 - y0 || 1);
  if (layout.stats.aspect) {
    across = Math.min(across, up / layout.stats.aspect);
    up = across * layout.stats.aspect;
  }
  const around = (middle, half) => [middle - half, middle + half];
  const transform = d3.zoomTransform(plot);
  const x = transform.rescaleX(
    d3.scaleLinear(around((x0 + x1) / 2, width / across / 2), [0, width]),
  );
  const y = transform.rescaleY(d3.scaleLinear(around((y0 + y1) / 2, height / up / 2), [height, 0]));
  const crowding = Math.min(Math.sqrt(width / 720), 1.15);
  const radius = radiusFor((focus?.crowd ?? layout.x.length) / transform.k) * crowding;
  const made = {
    x,
    y,
    ratio,
    radius,
    left,
    xs: pixels(layout.x, x, ratio),
    ys: pixels(layout.y, y, ratio),
  };
  Object.assign(context.canvas, { width: width * ratio, height: height * ratio });
  paintBackdrop(context, layout, made, focus);
  writeAxes(d3.select("#scatter-axes"), layout, made);
  $("#reset-view").hidden = transform === d3.zoomIdentity;
  return {
    ...made,
    backdrop: context.getImageData(0, 0, context.canvas.width, context.canvas.height),
  };
}

function pixels(values, scale, ratio) {
  const [[low, high], [from, to]] = [scale.domain(), scale.range()];
  const slope = (to - from) / (high - low);
  const result = new Float32Array(values.length);
  for (let node = 0; node < values.length; node++) {
    result[node] = (from + (values[node] - low) * slope) * ratio;
  }
  return result;
}

function draw() {
  isDue = false;
  if (!layout || frame.parentElement.clientWidth < 4 * PADDING) return;
  frame.hidden = false;
  view ??= makeView();
  const { backdrop, xs, ys, radius, ratio } = view;
  const image = new ImageData(backdrop.data.slice(), backdrop.width);
  stampDots(image, { xs, ys, ...labels, radius: radius * ratio, focus: focus?.mask });
  context.putImageData(image, 0, 0);
  drawLabels();
}

const at = (node) => [view.xs[node] / view.ratio, view.ys[node] / view.ratio];

function drawLabels() {
  const isShown = ({ cluster }) => !focus || cluster === focus.cluster;
  const svg = d3.select("#scatter-labels");
  const nodesOf = (ids) =>
    ids.map((id) => layout.place.get(id)).filter((node) => node !== undefined);
  svg.selectChildren().remove();
  drawOutlines(svg, marks.outlines.filter(isShown), view);
  drawChain(svg, nodesOf(marks.chain).map(at));
  const named = focus
    ? focus.nodes
    : layout.nodeId.length <= theme.mostNamed
      ? [...layout.nodeId.keys()]
      : [];
  writeLabels(svg, view, {
    at,
    centres: focus ? [] : centres,
    captions: marks.captions,
    names: named.length <= theme.mostNamed ? named.map((node) => [node, layout.nodeId[node]]) : [],
    ringed: [...nodesOf([marks.chosen]), ...(hovered === null ? [] : [hovered])],
  });
}

function hover(node) {
  if (node === hovered) return;
  hovered = node;
  if (view) drawLabels();
  if (node === null) return hideTooltip();
  const [x, y] = at(node);
  const id = layout.nodeId[node];
  showTooltip(layout.graph, id, labels.cluster[node], labels.describe(node), [x + view.left, y]);
}

const choose = (node) => update({ node: node === null ? null : layout.nodeId[node] });

function nearest([x, y]) {
  const { xs, ys, ratio } = view;
  let [found, least] = [null, (REACH * ratio) ** 2];
  for (let node = 0; node < xs.length; node++) {
    if (focus && !focus.mask[node]) continue;
    const away = (xs[node] - x * ratio) ** 2 + (ys[node] - y * ratio) ** 2;
    if (away < least) [found, least] = [node, away];
  }
  return found;
}

/** Point at the next node that is in view, and in the highlighted cluster if there is one. */
function step(by) {
  const { xs, ys, backdrop } = view;
  for (let turn = 1; turn <= xs.length; turn++) {
    const node = ((hovered ?? -1) + by * turn + 2 * xs.length) % xs.length;
    const inView =
      xs[node] > 0 && ys[node] > 0 && xs[node] < backdrop.width && ys[node] < backdrop.height;
    if (inView && (!focus || focus.mask[node])) return hover(node);
  }
}

function pan(x, y) {
  const { k } = d3.zoomTransform(plot);
  d3.select(plot).call(zoom.translateBy, x / k, y / k);
}

const KEYS = {
  ArrowLeft: () => pan(50, 0),
  ArrowRight: () => pan(-50, 0),
  ArrowUp: () => pan(0, 50),
  ArrowDown: () => pan(0, -50),
  "+": () => d3.select(plot).call(zoom.scaleBy, 1.5),
  "=": () => KEYS["+"](),
  "-": () => d3.select(plot).call(zoom.scaleBy, 1 / 1.5),
  0: resetView,
  n: () => view && step(1),
  N: () => view && step(1),
  p: () => view && step(-1),
  Enter: () => choose(hovered),
  Escape: () => {
    hover(null);
    choose(null);
  },
};

frame.onkeydown = (event) => {
  if (!(event.key in KEYS) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  KEYS[event.key]();
};
frame.onblur = plot.onpointerleave = () => hover(null);
plot.onclick = (event) => view && choose(nearest(d3.pointer(event, plot)));
plot.onpointermove = plot.onpointerup = (event) => {
  if (view && !event.buttons) hover(nearest(d3.pointer(event, plot)));
};
$("#reset-view").onclick = () => {
  resetView();
  frame.focus();
};
d3.select(plot).call(zoom);
new ResizeObserver(moved).observe(frame.parentElement);
