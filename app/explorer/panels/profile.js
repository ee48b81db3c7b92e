// What the members of a cluster share: keywords, via nodes, and the values of their properties.

import { graphPath, json } from "../api.js";
import { listed } from "../calls.js";
import { brief, el, hint, table, whole } from "../dom.js";
import { examined } from "../scene.js";
import { current } from "../state.js";
import { gqlCall, gqlName } from "./snippets.js";

const MOST_PROPERTIES = 20;
const [FEWEST_DIGITS, MOST_DIGITS] = [4, 15];
/** Five decimals of a degree are about a metre. */
const DEGREES = d3.format(".5~f");

/** The one request in flight or answered, for a scene and a text property. */
let summary = {};

/** The property that keywords come from, or null. */
export const textOf = ({ graph, call }) =>
  (call.algorithm !== "subclu" && (current().text ?? graph.prose)) || null;

/** The rows of `clusterSummary`, which the table's captions and each profile share. */
export function summaryOf(scene) {
  const textProperty = textOf(scene);
  if (summary.scene === scene && summary.textProperty === textProperty) return summary.rows;
  summary.controller?.abort();
  const controller = new AbortController();
  const properties = propertiesOf(scene, textProperty);
  const keys = { textProperty, ...(properties.length && { properties }) };
  const rows = examined(scene, "clusterSummary", keys, controller.signal).then(({ rows }) => rows);
  rows.catch(() => summary.rows === rows && (summary = {}));
  summary = { scene, textProperty, controller, rows };
  return rows;
}

/** The coordinates, and then the other properties that hold one value each. */
function propertiesOf({ graph, exact: { distance } }, text) {
  const types = graph.nodeProperties;
  const coordinates = [distance.nodeProperty, distance.latitude, distance.longitude].flatMap(
    listed,
  );
  const names = [...new Set([...coordinates, ...Object.keys(types)])];
  const isPlain = (name) => /^(integer|float|string|boolean|timestamp)$/.test(types[name]);
  return names.filter((name) => name !== text && isPlain(name)).slice(0, MOST_PROPERTIES);
}

/** The `parts` of a cluster's profile. */
export async function profileOf(scene, cluster, signal) {
  if (scene.subspace) return { parts: await subspaceProfile(scene, cluster, signal) };
  const all = await summaryOf(scene);
  const rows = all.filter((row) => row.cluster === cluster);
  if (!rows.length) return { parts: [hint("It has no nodes.")] };
  const [{ keywords, shared, sharedCounts, exemplars, exemplarTexts }] = rows;
  const typical = cluster < 0 ? "Farthest" : "Typical";
  const quotes = (exemplarTexts ?? []).filter(Boolean).map((text) => el("li", {}, brief(text)));
  const sharing = (shared ?? []).map((id, place) => [id, sharedCounts[place]]);
  const { latitude, longitude } = scene.exact.distance;
  const numbers = rows
    .filter(({ mean }) => typeof mean === "number")
    .map(({ property, mean, median }) => {
      const format = [latitude, longitude].includes(property) ? DEGREES : formatFor(all, property);
      return [property, format(mean), format(median)];
    });
  const others = rows.flatMap(otherValues);
  return {
    parts: [
      keywords?.length ? el("p", { className: "keywords" }, keywords.join(", ")) : "",
      quotes.length ? el("ul", { className: "quotes", "aria-label": typical }, ...quotes) : "",
      sharing.length ? table(["Shared", "Members"], sharing) : "",
      numbers.length ? figures(["Property", "Mean", "Median"], numbers) : "",
      others.length ? table(["Property", "Commonest"], others) : "",
      hint(`${typical}: ${exemplars.map(brief).join(", ")}`),
    ],
  };
}

const figures = (names, rows) => Object.assign(table(names, rows), { className: "figures" });

function otherValues({ property, commonest, commonestCounts, earliest, latest }) {
  if (earliest)
    return [[property, `${earliest.slice(0, 16)} to ${latest.slice(0, 16)}`.replaceAll("T", " ")]];
  if (!(commonestCounts?.[0] > 1)) return [];
  const counts = commonest
    .slice(0, 2)
    .map((value, place) => `${value} (${whole(commonestCounts[place])})`);
  return [[property, counts.join(", ")]];
}

/** A format with enough digits to tell apart the clusters' means of a property. */
function formatFor(rows, property) {
  const means = rows
    .filter((row) => row.property === property && row.cluster >= 0)
    .map(({ mean }) => mean);
  return distinguishing(means.filter(Number.isFinite));
}

function distinguishing(values) {
  const distinct = (digits) => new Set(values.map((value) => value.toPrecision(digits))).size;
  // Among very many clusters, a few pairs will agree by chance however many digits are shown.
  const enough = Math.ceil(0.9 * distinct(MOST_DIGITS - 2));
  const needed = d3.range(1, MOST_DIGITS).find((digits) => distinct(digits) >= enough);
  return d3.format(`,.${Math.max(needed + 1, FEWEST_DIGITS)}~r`);
}

/** `clusterSummary` has no SUBCLU, so a query gives the span of a cluster in its own dimensions. */
async function subspaceProfile({ graph, exact, subspace }, cluster, signal) {
  if (cluster < 0) return [hint("These nodes may be in clusters of other subspaces.")];
  const valueOf = (name) => {
    if (typeof name === "number")
      return `n.${gqlName(listed(exact.distance.nodeProperty)[0])}[${name}]`;
    const [, vector, index] = name.match(/^(.*)\[(\d+)\]$/s) ?? [];
    const isWhole = Object.hasOwn(graph.nodeProperties, name) || !index;
    return isWhole ? `n.${gqlName(name)}` : `n.${gqlName(vector)}[${index}]`;
  };
  const names = subspace.names.slice(0, MOST_PROPERTIES);
  const aggregates = ["avg", "min", "max"];
  const columns = names.flatMap((name, place) =>
    aggregates.map((each) => `${each}(${valueOf(name)}) AS ${each}${place}`),
  );
  const query = `${gqlCall(exact)} YIELD nodeId, cluster FILTER cluster = ${cluster}
    MATCH (n WHERE n._id = nodeId) RETURN ${columns}`;
  const { rows } = await json(`${graphPath(graph.name)}/query`, { body: { query }, signal });
  const line = (name, place) => {
    const values = aggregates.map((each) => rows[0][`${each}${place}`]);
    return [`${name}`, ...values.map(distinguishing(values))];
  };
  return [figures(["Property", "Mean", "Least", "Most"], names.map(line))];
}
