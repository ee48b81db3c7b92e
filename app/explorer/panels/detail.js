// Under the table of clusters: the chosen node's explanation, or else the chosen cluster's profile.

import { isSame } from "../calls.js";
import { $, brief, el, hint, table } from "../dom.js";
import { Latest } from "../latest.js";
import { mark } from "../scatter/scatter.js";
import { examined } from "../scene.js";
import { current, update } from "../state.js";
import { profileOf, textOf } from "./profile.js";

const MOST_LINKS = 100;
const panel = $("#profile");
const describing = new Latest("Describing");
let shown = {};

export function showDetail(scene) {
  const { node, cluster } = current();
  const choice = [node, cluster, textOf(scene)];
  if (shown.scene === scene && isSame(shown.choice, choice)) return;
  clearDetail();
  shown = { scene, choice };
  mark({ chosen: node, chain: [] });
  if (node === null && !scene.sizes.has(cluster)) {
    return panel.append(
      hint("Choose a cluster to see it alone, or a node to see why it is there."),
    );
  }
  const isNode = node !== null;
  const title = isNode ? brief(node) : cluster < 0 ? "Outside the clusters" : `Cluster ${cluster}`;
  const onclick = () => update(isNode ? { node: null } : { cluster: null });
  const close = el(
    "button",
    { type: "button", className: "quiet", onclick },
    isNode ? "Close" : "Show all",
  );
  panel.append(el("header", {}, el("h3", {}, title), close));
  describing.start(
    scene.graph.name,
    (signal) => (isNode ? explanationOf(scene, node, signal) : profileOf(scene, cluster, signal)),
    ({ parts, chain = [] }) => {
      panel.append(...parts);
      mark({ chain });
      revealRow();
    },
    (error) => panel.append(hint(error.message)),
  );
}

/** The panel takes room from the table, which must still show the chosen row. */
function revealRow() {
  const [list, row] = [$("#clusters .scrolls"), $("#clusters [aria-pressed=true]")];
  const hidden =
    row && row.getBoundingClientRect().bottom + 6 - list.getBoundingClientRect().bottom;
  if (hidden > 0) list.scrollTop += hidden;
}

export function clearDetail() {
  describing.stop();
  shown = {};
  panel.replaceChildren();
}

/** `explain`'s links as the `parts` of the panel, and as a `chain` of ids for the picture. */
async function explanationOf(scene, nodeId, signal) {
  if (scene.call.algorithm === "subclu") {
    const node = scene.layout.place.get(nodeId);
    return {
      parts: [hint(node === undefined ? "Not in the picture" : scene.labels.describe(node))],
    };
  }
  const { rows, stats } = await examined(scene, "explain", { nodeId }, signal);
  const { cluster, nearestCluster, missedBy, densestNode } = stats;
  let words = `It is in cluster ${cluster}, by these links to its densest node, ${brief(densestNode ?? "")}.`;
  if (densestNode === nodeId) words = `It is the densest node of cluster ${cluster}.`;
  else if (nearestCluster !== null) {
    words = `It is noise. It misses the nearest cluster, ${nearestCluster}, by ${brief(missedBy)}.`;
  } else if (cluster < 0) words = "It is noise, and no cluster is in its reach.";
  const near = nearestCluster ?? cluster;
  const link = { className: "quiet", onclick: () => update({ cluster: near, node: null }) };
  const hasVia = rows.some(({ through }) => through.length);
  const names = ["Link to", ...(hasVia ? ["Through"] : []), "Distance"];
  const cells = ({ target, through, distance }) => [
    target,
    ...(hasVia ? [through.join(", ")] : []),
    distance,
  ];
  const more = rows.length - MOST_LINKS;
  return {
    parts: [
      hint(words, " ", near < 0 ? "" : el("button", link, `Show cluster ${near}`)),
      rows.length ? table(names, rows.slice(0, MOST_LINKS).map(cells)) : "",
      more > 0 ? hint(`and ${more} more links`) : "",
    ],
    // Under minShared, `through` holds the shared nodes, side by side; the line takes the first.
    chain: [
      nodeId,
      ...rows.flatMap(({ through, target }) => [
        ...through.slice(0, scene.exact.distance.minShared ? 1 : undefined),
        target,
      ]),
    ],
  };
}
