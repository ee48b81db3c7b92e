// What the page knows of a stored graph.

import { graphPath, json, request } from "./api.js";

const SAMPLED_NODES = 20;
const MOST_TEXTS = 30;
const WORDS_IN_PROSE = 3;

const named = (types, kind) => Object.keys(types).filter((name) => kind.test(types[name]));

/** Its description, with a `version` that changes whenever the graph does. */
export async function describe(name, signal) {
  const response = await request(graphPath(name), { signal });
  const graph = await response.json();
  return {
    ...graph,
    version: response.headers.get("ETag"),
    columns: named(graph.nodeProperties, /integer|float/),
    numbers: named(graph.nodeProperties, /^(integer|float)/),
    texts: named(graph.nodeProperties, /^string/),
    weights: named(graph.edgeProperties, /^(integer|float)/),
  };
}

/** A description with the `suggested` distance, the saved `models`, and the `prose` property. */
export async function examine(graph, signal) {
  const path = graphPath(graph.name);
  const [{ config: suggested }, { models }, prose] = await Promise.all([
    json(`${path}/distance`, { signal }),
    json(`${path}/models`, { signal }),
    proseOf(graph, signal),
  ]);
  return { ...graph, suggested, models, prose };
}

/** The property whose values have the most words, if they are sentences and not just names. */
async function proseOf(graph, signal) {
  const texts = graph.texts.slice(0, MOST_TEXTS);
  if (!texts.length) return null;
  const query = new URLSearchParams([
    ["limit", SAMPLED_NODES],
    ...texts.map((name) => ["column", name]),
  ]);
  const { rows } = await json(`${graphPath(graph.name)}/nodes?${query}`, { signal });
  const words = (name) => d3.mean(rows, (row) => row[name]?.split(/\s+/).length) ?? 0;
  const longest = d3.greatest(texts, words);
  return words(longest) > WORDS_IN_PROSE ? longest : null;
}
