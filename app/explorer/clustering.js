// Running a call, and matching its rows to the nodes of a layout.

import { columnsOf, graphPath, json } from "./api.js";
import { NOISE, UNLABELLED } from "./scatter/dots.js";

const COLUMNS = { hdbscan: [], dbscan: ["pointType"], subclu: ["subspace"] };

export const configOf = (call) => ({ ...call.distance, ...call.parameters });

/** The eps and minPts that a call leaves open, from the knee of the k-distance curve. */
export async function chooseMissing(graph, { algorithm, distance, parameters }, signal) {
  if (algorithm === "hdbscan" || ("eps" in parameters && "minPts" in parameters)) return null;
  const body = { ...distance, minPts: parameters.minPts };
  // SUBCLU has one eps for all subspaces. The scale of a pair of columns suits it best.
  if (algorithm === "subclu") body.nodeProperty = distance.nodeProperty.slice(0, 2);
  const { knee, minPts } = await json(`${graphPath(graph)}/algo/kDistance/stats`, { body, signal });
  return { eps: knee ? +knee.toPrecision(3) : 1, minPts, ...parameters };
}

export function cluster(graph, call, signal) {
  const body = { ...configOf(call), yield: ["nodeId", "cluster", ...COLUMNS[call.algorithm]] };
  return columnsOf(graph, call.algorithm, body, signal);
}

export async function layOut(graph, config, signal) {
  const isGraph = !config.nodeProperty && !config.latitude;
  const body = { ...config, yield: ["nodeId", "x", "y", ...(isGraph ? ["links"] : [])] };
  const layout = await columnsOf(graph, "layout", body, signal);
  const place = new Map();
  layout.nodeId.forEach((id, node) => place.set(id, node));
  const edgeCount = d3.sum(layout.links ?? [], (others) => others.length);
  return {
    ...layout,
    graph,
    place,
    edgeCount,
    extents: [d3.extent(layout.x), d3.extent(layout.y)],
  };
}

/** Each cluster's size, with the noise last. */
export function sizesOf({ cluster, stats }) {
  const sizes = new Int32Array(stats.clusterCount);
  for (const label of cluster) if (label >= 0) sizes[label]++;
  return new Map([...sizes.entries(), [NOISE, stats.noiseCount]]);
}

/** SUBCLU's subspaces, widest and then fullest first, with their clusters' sizes. The rest is noise. */
export function subspacesOf(result) {
  const [sizes, found] = [sizesOf(result), new Map()];
  const firstRow = new Map();
  result.cluster.forEach((label, row) => label >= 0 && firstRow.set(label, row));
  for (const label of d3.sort(firstRow.keys())) {
    const names = Array.from(result.subspace[firstRow.get(label)]);
    const key = JSON.stringify(names);
    if (!found.has(key)) found.set(key, { key, names, sizes: new Map() });
    found.get(key).sizes.set(label, sizes.get(label));
  }
  for (const { sizes } of found.values()) {
    sizes.set(NOISE, result.stats.nodeCount - d3.sum(sizes.values()));
  }
  return d3.sort(
    found.values(),
    ({ names }) => -names.length,
    ({ sizes }) => sizes.get(NOISE),
  );
}

/** The labels of a layout's nodes. A cluster that is not among `sizes` counts as noise. */
export function labelsFor(layout, result, sizes) {
  const cluster = new Int32Array(layout.x.length).fill(UNLABELLED);
  const border = new Uint8Array(cluster.length);
  let next = 0; // the two are mostly in one order, which spares looking each id up
  result.nodeId.forEach((id, row) => {
    const node = layout.nodeId[next] === id ? next : layout.place.get(id);
    if (node === undefined || cluster[node] >= 0) return;
    next = node + 1;
    cluster[node] = sizes.has(result.cluster[row]) ? result.cluster[row] : NOISE;
    border[node] = result.pointType?.[row] === "border";
  });
  const describe = (node) => {
    if (cluster[node] === UNLABELLED) return "Not part of the run";
    if (cluster[node] === NOISE) return result.subspace ? "Not listed in this subspace" : "Noise";
    const type = result.pointType ? (border[node] ? ", border" : ", core") : "";
    return `Cluster ${cluster[node]}${type}`;
  };
  return { cluster, border, describe };
}
