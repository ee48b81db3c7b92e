// One cluster on its own: its nodes, with the via nodes that its members share.

import { UNLABELLED } from "./dots.js";

const MARGIN = 0.15;
const MANY_NODES = 40;
/** The width, as a share of the whole picture's, that is shown around a cluster in one spot. */
const LEAST_SHARE = 0.01;

/** Its `nodes`, also as a `mask`; the `extents` to show; and the `crowd` of nodes within them. */
export function focusOn(layout, labels, cluster) {
  const mask = Uint8Array.from(labels, (label) => label === cluster);
  const eachEdge = (visit) =>
    layout.links?.forEach((others, node) => others.forEach((other) => visit(node, other)));
  const members = new Int32Array(mask.length);
  eachEdge((node, other) => {
    members[node] += mask[other];
    members[other] += mask[node];
  });
  labels.forEach((label, node) => {
    if (label === UNLABELLED && members[node] > 1) mask[node] = 1;
  });
  let edgeCount = 0;
  eachEdge((node, other) => (edgeCount += mask[node] & mask[other]));

  const nodes = d3.range(mask.length).filter((node) => mask[node]);
  // A placement may draw a few members far away, and they would shrink all the rest.
  const strays = !layout.stats.xAxis && nodes.length > MANY_NODES ? 0.04 : 0;
  const extents = [layout.x, layout.y].map((values, axis) => {
    if (!nodes.length) return layout.extents[axis];
    const [low, high] = [strays, 1 - strays].map((share) =>
      d3.quantile(nodes, share, (node) => values[node]),
    );
    const [least, most] = layout.extents[axis];
    const margin = MARGIN * (high - low) || LEAST_SHARE * (most - least);
    return [low - margin, high + margin];
  });
  return { cluster, nodes, mask, edgeCount, extents, crowd: Math.max(2 * nodes.length, 100) };
}
