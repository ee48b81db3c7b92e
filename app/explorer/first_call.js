// The call that a graph opens with when the address names none.

import { graphPath, json } from "./api.js";
import { EXAMPLES } from "./examples.js";

export async function firstCall(graph) {
  const example = EXAMPLES.find(({ name }) => name === graph.name);
  if (example) return example.call;
  if (graph.edgeCount) {
    // Hop count nearly always gives one cluster; shared neighbours tell communities apart.
    const parameters = { minClusterSize: graph.nodeCount < 50 ? 3 : 5, minSamples: 2 };
    return { algorithm: "hdbscan", distance: { metric: "structural" }, parameters };
  }
  const { config } = await json(`${graphPath(graph.name)}/distance`);
  const minClusterSize = Math.max(2, +(0.75 * Math.sqrt(graph.nodeCount)).toPrecision(2) | 0);
  const parameters = { minClusterSize, minSamples: Math.min(minClusterSize - 1, 10) };
  return { algorithm: "hdbscan", distance: config, parameters };
}
