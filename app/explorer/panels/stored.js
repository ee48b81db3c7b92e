// The graphs and models on the server, with their sizes, and the buttons that remove them.

import { graphPath, json, request } from "../api.js";
import { callOf } from "../calls.js";
import { $, counted, el, sizeOf } from "../dom.js";
import { addressOf } from "../state.js";

/** Counting a graph's nodes loads it, so that is done unasked only for a few small ones. */
const [SMALL_BYTES, MOST_COUNTED] = [32 << 20, 30];

const bytes = (count) =>
  `${d3
    .format(".2~s")(count)
    .replace(/[kMGT]?$/, " $&")}B`;

/** List the graphs. `onRemoved` and `onFailure` hear how a removal went. */
export async function showStored(graphs, signal, { onRemoved, onFailure }) {
  const remover = (what, path, question) => {
    const onclick = () =>
      confirm(question) && request(path, { method: "DELETE" }).then(onRemoved, onFailure);
    return el(
      "button",
      { type: "button", className: "quiet", "aria-label": `Remove ${what}`, onclick },
      "Remove",
    );
  };
  const entries = graphs.map((graph) => graphEntry(graph, remover, signal));
  $("#graphs").replaceChildren(...entries.map(({ element }) => element));
  $("#stored").hidden = !graphs.length;
  for (const entry of entries.filter(({ isSmall }) => isSmall).slice(0, MOST_COUNTED)) {
    if (!signal.aborted) await entry.count();
  }
}

function row(link, details, size, button) {
  const hint = (part) => el("span", { className: "hint" }, part);
  return el("div", { className: "entry" }, link, hint(details), hint(bytes(size)), button);
}

function graphEntry({ name, bytes }, remover, signal) {
  const path = graphPath(name);
  const [details, models] = [el("span"), el("ul")];
  async function count() {
    try {
      const graph = await json(path, { signal });
      const saved = (await json(`${path}/models`, { signal })).models;
      details.replaceChildren(sizeOf(graph));
      models.replaceChildren(...saved.map((model) => modelEntry(name, model, remover)));
    } catch (error) {
      details.replaceChildren(error.message);
    }
  }
  details.append(
    el(
      "button",
      { type: "button", className: "quiet", onclick: count },
      "Show its counts and models",
    ),
  );
  const question = `Remove the graph “${name}”, with its labels and models? This cannot be undone.`;
  const link = el("a", { href: addressOf({ graph: name }) }, name);
  const element = el(
    "li",
    {},
    row(link, details, bytes, remover(`the graph ${name}`, path, question)),
    models,
  );
  return { element, count, isSmall: bytes <= SMALL_BYTES };
}

function modelEntry(graph, { name, procedure, config, stats, fittedAt, bytes }, remover) {
  const href = addressOf({ graph, call: callOf(procedure, config), model: name });
  const details = `model of ${counted(stats.clusterCount, "cluster")}, fitted ${fittedAt.slice(0, 10)}`;
  const question = `Remove the model “${name}”? The labels that it wrote stay.`;
  const button = remover(
    `the model ${name}`,
    `${graphPath(graph)}/models/${encodeURIComponent(name)}`,
    question,
  );
  return el("li", {}, row(el("a", { href }, name), details, bytes, button));
}
