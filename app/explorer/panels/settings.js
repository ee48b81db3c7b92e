// The form of settings. It shows the state's call, and each edit changes one key of that call.

import {
  followsEdges,
  kindOf,
  listed,
  withAlgorithm,
  withDistance,
  withKind,
  withParameters,
  without,
} from "../calls.js";
import { $, brief, el } from "../dom.js";
import { current, update } from "../state.js";
import { between, Slider } from "./slider.js";

const form = $("#settings");
const fields = form.elements;
const PARAMETERS = ["minClusterSize", "minSamples", "clusterSelectionMethod", "eps", "minPts"];
const DISTANCE = [
  "latitude",
  "longitude",
  "weight",
  "weightType",
  "nodeLabels",
  "transform",
  "minShared",
  "where",
  "edgeWhere",
];
const TICKS = { nodeProperty: $("#columns"), via: $("#via") };

/** The open graph, the call with the server's choices if it has run, and a box being typed in. */
let graph, exact, typing;
const eps = new Slider("eps", (value) => setParameter("eps", value, true));
const size = new Slider("minClusterSize", (value) => setParameter("minClusterSize", value, true));
const radii = (radius) => between(radius / 5, radius * 5);
const hops = () => d3.range(1, 9);
let sizes;

function setParameter(key, value, dragged = false) {
  const { call } = current();
  // Without an eps the server chooses minPts by another rule, so the one on screen is kept.
  const kept = key === "eps" &&
    value &&
    !call.parameters.eps && { minPts: exact?.parameters.minPts ?? call.parameters.minPts };
  update({ call: withParameters(call, { ...kept, [key]: value }) }, { dragged });
}

function valueOf(field) {
  if (!field.value.trim()) return null;
  if (field.name === "transform") return field.value === "none" ? [] : field.value.split(",");
  return field.type === "number" ? field.valueAsNumber : field.value;
}

function tick(key, names) {
  update({
    call: withDistance(current().call, { [key]: key === "via" && !names.length ? null : names }),
  });
}

form.onsubmit = (event) => event.preventDefault();
form.oninput = ({ target }) =>
  (typing = target.matches("[type=number], [type=text]") ? target : null);
form.addEventListener("focusout", () => (typing = null));
form.onchange = ({ target }) => {
  typing = null;
  if (target.validity.badInput) return markField(target.name);
  const [{ call }, { name, value }] = [current(), target];
  const ticked = Object.keys(TICKS).find((key) => TICKS[key].contains(target));
  if (ticked) {
    const others = listed(call.distance[ticked]).filter((each) => each !== value);
    tick(ticked, target.checked ? [...others, value] : others);
  } else if (name === "algorithm")
    update({ call: withAlgorithm(call, value, graph, exact), subspace: null });
  else if (name === "distance") update({ call: withKind(call, value, graph) });
  else if (name === "embed")
    update({ call: withDistance(call, { embed: target.checked || null }) });
  else if (name === "text") update({ text: value });
  else if (PARAMETERS.includes(name)) setParameter(name, valueOf(target));
  else if (name === "nodeLabels") {
    const via = listed(call.distance.via).filter((label) => label !== value);
    update({
      call: withDistance(call, { nodeLabels: valueOf(target), via: via.length ? via : null }),
    });
  } else if (DISTANCE.includes(name))
    update({ call: withDistance(call, { [name]: valueOf(target) }) });
};
$("#all-columns").onclick = () => tick("nodeProperty", graph.columns);
$("#no-columns").onclick = () => tick("nodeProperty", []);

/** Offer what a graph has. */
export function offerSettings(described) {
  graph = described;
  sizes = () => between(2, Math.max(graph.nodeCount / 2, 5)).map(Math.round);
  const labels = Object.keys(graph.nodeLabels);
  for (const [key, none, names] of [
    ["latitude", "Choose…", graph.numbers],
    ["longitude", "Choose…", graph.numbers],
    ["weight", null, graph.weights],
    ["nodeLabels", "All", labels],
    ["text", "None", graph.texts],
  ]) {
    const options = names.map((name) => new Option(name, name));
    fields[key].replaceChildren(...(none ? [new Option(none, "")] : []), ...options);
  }
  TICKS.nodeProperty.replaceChildren(...graph.columns.map(tickBox));
  TICKS.via.replaceChildren(...labels.map(tickBox));
  $("#many-columns").hidden = graph.columns.length < 6;
}

const tickBox = (value) => el("label", {}, el("input", { type: "checkbox", value }), value);

/** Show a call. `chosen` has what the server chose where the call is silent, once that is known. */
export function showSettings(call, chosen) {
  exact = chosen;
  const { algorithm, distance, parameters } = call;
  const kind = kindOf(call, graph);
  fields.algorithm.value = algorithm;
  arrange(call, kind);
  showValue(fields.distance, kind);
  for (const key of PARAMETERS) showValue(fields[key], parameters[key]);
  for (const key of DISTANCE) showValue(fields[key], distance[key]);
  showValue(fields.text, current().text ?? graph.prose);
  fields.embed.checked = Boolean(distance.embed);
  for (const [key, group] of Object.entries(TICKS)) showTicks(group, listed(distance[key]));

  const used = { ...exact?.parameters, ...parameters };
  fields.eps.placeholder = used.eps ? brief(used.eps) : "knee";
  fields.minPts.placeholder = used.minPts ?? "auto";
  fields.minClusterSize.placeholder = used.minClusterSize ?? 5;
  eps.show(used.eps, kind === "hops" && !distance.embed ? hops : radii);
  size.show(+(used.minClusterSize ?? 5), sizes);
  $("#chosen").textContent = algorithm === "auto" && exact ? wordsFor(exact.distance) : "";
  showOtherKeys(call);
}

/** Put a value in its field, unless the user is typing there. A list gains a value that it lacks. */
function showValue(field, value) {
  const text = value?.length === 0 && Array.isArray(value) ? "none" : listed(value).join(",");
  if (field === typing || (field.value === text && !field.validity.badInput)) return;
  field.value = text;
  if (field.matches("select") && field.value !== text && text)
    field.add(new Option(text, text, false, true));
}

function showTicks(group, names) {
  const unseen = new Set(names);
  for (const box of group.querySelectorAll("input")) box.checked = unseen.delete(box.value);
  for (const name of unseen) group.appendChild(tickBox(name)).firstChild.checked = true;
}

/** Show only what applies. */
function arrange({ algorithm, distance }, kind) {
  const [isAuto, isSubclu] = [algorithm === "auto", algorithm === "subclu"];
  const offered = {
    automatic: isAuto,
    euclidean: graph.columns.length,
    manhattan: graph.columns.length,
    cosine: graph.columns.length && !isSubclu,
    haversine: graph.numbers.length > 1 && !isSubclu,
    structural: graph.edgeCount && !isSubclu,
    hops: graph.edgeCount && !isSubclu && !isAuto,
    weighted: graph.weights.length && !isSubclu,
  };
  for (const option of fields.distance.options) option.disabled = !offered[option.value];
  fields.transform.options[0].text = isAuto ? "Automatic" : "None";
  fields.transform.querySelector("[value=none]").hidden = !isAuto;
  $("[value=subclu]").disabled = !graph.columns.length;
  const hasLabels = Object.keys(graph.nodeLabels).length > 1;
  const isAlongEdges = graph.edgeCount && followsEdges(distance);
  const active = Object.entries({
    [algorithm]: true,
    [kind]: true,
    labels: hasLabels,
    edges: isAlongEdges && Object.keys(graph.edgeProperties).length,
    via: isAlongEdges && hasLabels,
    shared: isAlongEdges && distance.via,
    texts:
      graph.texts.length &&
      !isSubclu &&
      (graph.prose || current().text !== null || kind === "cosine"),
  }).flatMap(([word, isSo]) => (isSo ? [word] : []));
  for (const part of form.querySelectorAll("[data-for]")) {
    part.hidden = !part.dataset.for.split(" ").some((word) => active.includes(word));
  }
}

/** A distance in a sentence. */
function wordsFor({ metric, nodeProperty, latitude, longitude, transform, weight, embed }) {
  const names = listed(nodeProperty);
  const columns = names.length > 6 ? `${names.length} columns` : names.join(", ");
  let words = weight ? `the edges, weighted by ${weight}` : "the edges";
  if (latitude) words = `metres, from ${latitude} and ${longitude}`;
  else if (names.length) words = `${metric ?? "euclidean"} distance on ${columns}`;
  const rescaled = listed(transform).length ? ", rescaled" : "";
  return `Using ${words}${rescaled}${embed ? ", with neighbours drawn together" : ""}.`;
}

/** The keys of a link or a model that have no field on screen. Each can be taken out. */
function showOtherKeys(call) {
  const fieldOf = (key) => TICKS[key] ?? (fields[key] instanceof Element ? fields[key] : null);
  const isShown = (key, value) => {
    if (key === "metric" || (key === "minClusterSize" && call.algorithm === "auto")) return true;
    if (key === "embed" && typeof value === "object") return false;
    return fieldOf(key) && !fieldOf(key).closest("#settings [hidden]");
  };
  const chips = ["distance", "parameters"].flatMap((part) =>
    Object.entries(call[part])
      .filter(([key, value]) => !isShown(key, value))
      .map(([key, value]) => {
        const onclick = () => update({ call: { ...call, [part]: without(call[part], key) } });
        const remove = el(
          "button",
          { type: "button", className: "quiet", "aria-label": `Leave out ${key}`, onclick },
          "×",
        );
        return el("li", {}, el("code", {}, `${key}: ${brief(value)}`), remove);
      }),
  );
  $("#other-keys").replaceChildren(...chips);
}

/** Whether a box holds text that is no number, which the call cannot reflect. */
export const hasBadNumber = () =>
  [...fields].some((field) => field.validity.badInput && field.offsetParent);

/** Mark the field that the server refused, or none. */
export function markField(name) {
  for (const field of fields) field.ariaInvalid = name && field.name === name ? "true" : null;
}
