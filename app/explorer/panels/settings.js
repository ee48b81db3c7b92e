// The form of settings, read and written as a call: `{algorithm, distance, parameters}`.

import { $, el } from "../dom.js";
import { between, Slider } from "./slider.js";

const form = $("#settings");
const fields = form.elements;
const PARAMETERS = {
  hdbscan: ["minClusterSize", "minSamples", "clusterSelectionMethod"],
  dbscan: ["eps", "minPts"],
  subclu: ["eps", "minPts"],
};
const NAMES = ["latitude", "longitude", "weight", "weightType", "nodeLabels", "via"];
const METRICS = ["manhattan", "cosine", "haversine", "structural"];

let graph, offered, onChange;
const eps = new Slider("eps", () => onChange({ dragged: true }));
const size = new Slider("minClusterSize", () => onChange({ dragged: true }));

form.onsubmit = (event) => event.preventDefault();
form.onchange = ({ target }) => {
  if (target.type === "range") return;
  // An eps is in the units of its distance, so another distance starts again from the knee.
  if (target.matches("[name=distance], [name=transform], [name^=weight], #columns *")) {
    eps.box.value = "";
  }
  arrange();
  onChange({ dragged: false });
};

/** Offer what a graph has, and show a call. `changed` hears of each edit. */
export function showSettings(described, call, changed) {
  [graph, onChange] = [described, changed];
  const { distance = {}, parameters = {} } = call;
  const named = (types, kind) => Object.keys(types).filter((name) => kind.test(types[name]));
  const columns = named(graph.nodeProperties, /integer|float/);
  const numbers = named(graph.nodeProperties, /^(integer|float)/);
  const weights = named(graph.edgeProperties, /^(integer|float)/);
  const labels = Object.keys(graph.nodeLabels);
  offered = {
    euclidean: columns.length,
    manhattan: columns.length,
    cosine: columns.length,
    haversine: numbers.length > 1,
    structural: graph.edgeCount,
    hops: graph.edgeCount,
    weighted: weights.length,
  };
  const chosen = [distance.nodeProperty ?? []].flat();
  const box = (value) => el("input", { type: "checkbox", value, checked: chosen.includes(value) });
  $("#columns").replaceChildren(...columns.map((name) => el("label", {}, box(name), name)));
  const choices = {
    latitude: numbers,
    longitude: numbers,
    weight: weights,
    nodeLabels: labels,
    via: labels,
  };
  for (const [key, names] of Object.entries(choices)) {
    const none = { nodeLabels: "All", via: "No others" }[key] ?? "Choose…";
    fields[key].replaceChildren(
      new Option(none, ""),
      ...names.map((name) => new Option(name, name)),
    );
  }
  $("#labelled").hidden = labels.length < 2;

  fields.algorithm.value = Object.hasOwn(PARAMETERS, call.algorithm) ? call.algorithm : "hdbscan";
  const alongEdges = distance.weight ? "weighted" : "hops";
  fields.distance.value =
    distance.metric ?? (chosen.length || !graph.edgeCount ? "euclidean" : alongEdges);
  for (const key of [...NAMES, "transform"]) fields[key].value = distance[key] ?? "";
  fields.weight.value ||= weights[0] ?? "";
  for (const key of Object.values(PARAMETERS).flat()) fields[key].value = parameters[key] ?? "";
  arrange();
}

/** Show only what applies, and centre the sliders. */
function arrange() {
  const isSubclu = fields.algorithm.value === "subclu";
  for (const option of fields.distance.options) {
    const suits = !isSubclu || ["euclidean", "manhattan"].includes(option.value);
    option.disabled = !offered[option.value] || !suits;
  }
  if (isSubclu && fields.distance.selectedOptions[0]?.disabled) {
    [fields.distance.value, eps.box.value] = ["euclidean", ""];
  }
  $("[value=subclu]").disabled = !offered.euclidean;
  const active = [fields.algorithm.value, fields.distance.value];
  for (const part of form.querySelectorAll("[data-for]")) {
    part.hidden = !part.dataset.for.split(" ").some((word) => active.includes(word));
  }
  const radius = eps.box.valueAsNumber || 1;
  eps.offer(active.includes("hops") ? d3.range(1, 9) : between(radius / 5, radius * 5));
  size.offer(between(2, Math.max(graph.nodeCount / 2, 5)).map(Math.round));
}

export function readSettings() {
  const isShown = (key) => !fields[key].closest("#settings [hidden]") && fields[key].value;
  const valueOf = (key) => (fields[key].type === "number" ? +fields[key].value : fields[key].value);
  const read = (keys) => Object.fromEntries(keys.filter(isShown).map((key) => [key, valueOf(key)]));
  const [algorithm, kind] = [fields.algorithm.value, fields.distance.value];
  const columns = [...form.querySelectorAll("#columns :checked")].map(({ value }) => value);
  const distance = {
    ...(METRICS.includes(kind) && { metric: kind }),
    ...(!$("#columns").hidden && { nodeProperty: columns }),
    ...(isShown("transform") && { transform: fields.transform.value.split(",") }),
    ...read(NAMES),
  };
  return { algorithm, distance, parameters: read(PARAMETERS[algorithm]) };
}

/** Put values, such as those that the server chose, into their boxes. */
export function setParameters(values) {
  for (const [key, value] of Object.entries(values)) fields[key].value = value ?? "";
  arrange();
}

/** Mark the field that the server refused, or none. */
export function markField(name) {
  for (const field of fields) field.ariaInvalid = name && field.name === name ? "true" : null;
}
