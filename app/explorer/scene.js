// A scene: the result of a call, matched to the places of its nodes.

import { columnsOf, graphPath, json } from "./api.js";
import {
  configOf,
  exactCall,
  followsEdges,
  isSame,
  kindOf,
  listed,
  withParameters,
  without,
} from "./calls.js";
import { NOISE, UNLABELLED } from "./scatter/dots.js";

const COLUMNS = { dbscan: ["pointType"], subclu: ["subspace"] };

/** What is missing before a call can run, as an error with a `title`; or null. */
export function lackOf(call, graph) {
  const lack = (title, advice) => Object.assign(new Error(advice), { title });
  const { nodeProperty, latitude, longitude, time } = call.distance;
  const kind = kindOf(call, graph);
  if (!graph.nodeCount) {
    return lack(
      "This graph is empty",
      "Add nodes with INSERT in the console below, or open a file.",
    );
  }
  if (
    ["euclidean", "manhattan", "cosine"].includes(kind) &&
    !listed(nodeProperty).length &&
    !time
  ) {
    return lack(
      "Choose the columns",
      "Under Distance, tick the columns that make two nodes alike.",
    );
  }
  if (kind === "haversine" && !(latitude && longitude)) {
    return lack("Choose the coordinates", "Under Distance, choose the latitude and the longitude.");
  }
  return null;
}

/** The call as the API takes it. Only SUBCLU cannot choose its own eps. */
export async function runnableCall(graph, call, signal) {
  if (call.algorithm !== "subclu" || "eps" in call.parameters) return call;
  // SUBCLU has one eps for all subspaces. The scale of a pair of columns suits it best.
  const nodeProperty = listed(call.distance.nodeProperty).slice(0, 2);
  const body = { ...call.distance, nodeProperty, minPts: call.parameters.minPts };
  const { knee, minPts } = await json(`${graphPath(graph)}/algo/kDistance/stats`, { body, signal });
  return withParameters(call, { eps: knee || 1, minPts });
}

/** Run a call. What still holds of the `earlier` scene is used again. */
export async function makeScene(graph, call, subspaceNames, earlier, signal) {
  const kept = earlier?.graph === graph ? earlier : null;
  const { runnable, result } = isSame(kept?.call, call)
    ? kept
    : await run(graph.name, call, signal);
  const exact = exactCall(runnable, result.stats);
  const subspaces = result.subspace ? subspacesOf(result) : [];
  const subspace = subspaces.find(({ names }) => isSame(names, subspaceNames)) ?? subspaces[0];
  const config = { ...without(exact.distance, "partitionBy"), subspace: subspace?.names };
  if (!config.embed) delete config.embed; // long vectors are drawn by it, however they are measured
  const layout = isSame(kept?.layout.config, config)
    ? kept.layout
    : await layOut(graph.name, config, signal);
  const sizes = subspace?.sizes ?? sizesOf(result);
  const labels = labelsFor(layout, result, sizes);
  return { graph, call, runnable, exact, result, subspaces, subspace, layout, sizes, labels };
}

/** The rows and stats of a procedure that examines a scene's clustering, with its own `keys`. */
export function examined({ graph, exact }, procedure, keys, signal) {
  const body = { ...configOf(exact), algorithm: exact.algorithm, ...keys };
  return json(`${graphPath(graph.name)}/algo/${procedure}/run`, { body, signal });
}

async function run(graph, call, signal) {
  const runnable = await runnableCall(graph, call, signal);
  const body = {
    ...configOf(runnable),
    yield: ["nodeId", "cluster", ...(COLUMNS[call.algorithm] ?? [])],
  };
  return { runnable, result: await columnsOf(graph, call.algorithm, body, signal) };
}

async function layOut(graph, config, signal) {
  const body = {
    ...config,
    yield: ["nodeId", "x", "y", ...(followsEdges(config) ? ["links"] : [])],
  };
  const layout = await columnsOf(graph, "layout", body, signal);
  const place = new Map();
  layout.nodeId.forEach((id, node) => place.set(id, node));
  const edgeCount = d3.sum(layout.links ?? [], (others) => others.length);
  return {
    ...layout,
    graph,
    config,
    place,
    edgeCount,
    extents: [d3.extent(layout.x), d3.extent(layout.y)],
  };
}

/** Each cluster's size, with the noise last. */
function sizesOf({ cluster, stats }) {
  const sizes = new Int32Array(stats.clusterCount);
  for (const label of cluster) if (label >= 0) sizes[label]++;
  return new Map([...sizes.entries(), [NOISE, stats.noiseCount]]);
}

/** SUBCLU's subspaces, widest and then fullest first, with their clusters' sizes. The rest is noise. */
function subspacesOf(result) {
  const [sizes, found] = [sizesOf(result), new Map()];
  const firstRow = new Map();
  result.cluster.forEach((label, row) => label >= 0 && firstRow.set(label, row));
  for (const label of d3.sort(firstRow.keys())) {
    const names = Array.from(result.subspace[firstRow.get(label)], (name) =>
      typeof name === "string" ? name : Number(name),
    );
    const key = JSON.stringify(names);
    if (!found.has(key)) found.set(key, { names, sizes: new Map() });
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
function labelsFor(layout, result, sizes) {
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
