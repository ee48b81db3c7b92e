// A call, `{algorithm, distance, parameters}`, and how each choice in the form changes one.
// A key that is left out is the server's to choose. A key that the form lacks is carried along.

const ALGORITHMS = ["auto", "hdbscan", "dbscan", "subclu"];
const PARAMETERS = `minClusterSize minSamples clusterSelectionMethod clusterSelectionEpsilon
  maxClusterSize allowSingleCluster borderRatio assignNoise eps minPts`.split(/\s+/);
const OF_COLUMNS = ["nodeProperty", "transform", "missing"];
const OF_PLACES = ["latitude", "longitude"];
const OF_TIME = ["time", "timeScale"];
const OF_WEIGHTS = ["weight", "weightType"];
const OF_EDGES = ["via", "edgeLabels", "edgeWhere", "minShared", "maxDegree"];
/** An eps is in the units of these keys, so it does not outlast a change in one. */
const SET_THE_UNITS = [...OF_COLUMNS, ...OF_PLACES, ...OF_WEIGHTS, "embed"];

export const configOf = (call) => ({ ...call.distance, ...call.parameters });
export const listed = (names) => [names ?? []].flat();
export const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);
export const followsEdges = (distance) =>
  !["nodeProperty", "latitude", "time"].some((key) => distance[key] !== undefined) &&
  distance.metric !== "haversine";

const filtered = (object, test) => Object.fromEntries(Object.entries(object).filter(test));
const defined = (object) => filtered(object, ([, value]) => (value ?? null) !== null);
export const without = (object, ...keys) => filtered(object, ([key]) => !keys.flat().includes(key));

/** Whatever an address held, as a well-formed call. */
export function asCall(given) {
  return {
    algorithm: ALGORITHMS.includes(given?.algorithm) ? given.algorithm : "auto",
    distance: defined({ ...given?.distance }),
    parameters: defined({ ...given?.parameters }),
  };
}

export function callOf(algorithm, config) {
  const parameters = filtered(config, ([key]) => PARAMETERS.includes(key));
  return asCall({ algorithm, distance: without(config, PARAMETERS), parameters });
}

/** The call with all that the server chose for it, which repeats a result exactly. */
export function exactCall(call, stats) {
  if (call.algorithm === "auto") return callOf("hdbscan", stats.config);
  if (call.algorithm !== "dbscan") return call;
  return withParameters(call, { eps: stats.eps || null, minPts: stats.minPts });
}

/** A null takes a key out. */
export const withParameters = (call, changes) => ({
  ...call,
  parameters: defined({ ...call.parameters, ...changes }),
});

export function withDistance(call, changes) {
  const changed = { ...call, distance: defined({ ...call.distance, ...changes }) };
  return Object.keys(changes).some((key) => SET_THE_UNITS.includes(key)) ? anew(changed) : changed;
}

/** The call without the parameters that were chosen for another distance. */
function anew(call) {
  const forgotten = call.algorithm === "auto" ? "minClusterSize" : "eps";
  return withParameters(call, { [forgotten]: null });
}

/** The entry of the form's list of distances that a call has. */
export function kindOf({ algorithm, distance }, graph) {
  if (distance.metric) return distance.metric;
  if (distance.latitude) return "haversine";
  if (!followsEdges(distance)) return "euclidean";
  if (distance.weight) return "weighted";
  if (algorithm === "auto") return "automatic";
  return graph.edgeCount ? "hops" : "euclidean";
}

/** The call under another kind of distance, with the keys that still apply. */
export function withKind(call, kind, graph) {
  const own = without(call.distance, "metric");
  const likely = { ...graph.suggested, ...own };
  const alongEdges = without(own, OF_COLUMNS, OF_PLACES, OF_TIME, OF_WEIGHTS);
  const between = { ...without(own, OF_EDGES, OF_WEIGHTS), metric: kind };
  const { latitude, longitude, nodeProperty = [] } = likely;
  const distance = {
    automatic: without(alongEdges, "embed"),
    hops: alongEdges,
    structural: { ...alongEdges, metric: kind },
    weighted: { ...alongEdges, weight: graph.weights[0] },
    haversine: defined({ ...without(between, OF_COLUMNS), latitude, longitude }),
  }[kind] ?? { ...without(between, OF_PLACES), nodeProperty };
  return anew({ ...call, distance });
}

/** The call for another algorithm. `exact` is what `auto` made of it, if that is known yet. */
export function withAlgorithm(call, algorithm, graph, exact) {
  const wasAuto = call.algorithm === "auto";
  if (wasAuto && exact && algorithm === "hdbscan") return exact;
  const isOpen = kindOf(call, graph) === "automatic";
  const chosen =
    wasAuto && exact ? exact.distance : { ...(isOpen && graph.suggested), ...call.distance };
  const distance = without(chosen, "embed");
  const next = { algorithm, distance, parameters: {} };
  if (algorithm === "auto") return next;
  const kind = kindOf(next, graph);
  if (algorithm === "subclu" && !["euclidean", "manhattan"].includes(kind)) {
    return withKind(next, "euclidean", graph);
  }
  if (algorithm === "hdbscan") next.parameters = firstSizes(graph, followsEdges(distance));
  else if ("eps" in call.parameters && !call.distance.embed) {
    next.parameters = defined({ eps: call.parameters.eps, minPts: call.parameters.minPts });
  }
  // Hop count nearly always gives one cluster; shared neighbours tell communities apart.
  return isOpen && kind === "hops" && !distance.via ? withKind(next, "structural", graph) : next;
}

function firstSizes({ nodeCount, edgeCount }, isAlongEdges) {
  if (edgeCount && isAlongEdges) return { minClusterSize: nodeCount < 50 ? 3 : 5, minSamples: 2 };
  const minClusterSize = Math.max(2, +(0.75 * Math.sqrt(nodeCount)).toPrecision(2) | 0);
  return { minClusterSize, minSamples: Math.min(minClusterSize - 1, 10) };
}
