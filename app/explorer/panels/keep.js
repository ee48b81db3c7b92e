// Keeping a result: as labels on the nodes, as a model, or as a file.
// Each button reads the state when it is pressed, so it never acts on an older run.

import { download, graphPath, json } from "../api.js";
import { configOf } from "../calls.js";
import { $, counted, say, table } from "../dom.js";
import { describe } from "../graph.js";
import { Latest } from "../latest.js";
import { unused } from "../loading.js";
import { lackOf, runnableCall } from "../scene.js";
import { current, update } from "../state.js";

const MOST_CHANGES = 100;
const keeping = new Latest("Keeping the result");
const [status, property, modelName] = ["#kept", "#property", "#model"].map($);
/** The open graph, whom to tell of a write, and the call that the message on screen is about. */
let graph, afterWrite, told;

const savedModel = () => graph.models.find(({ name }) => name === current().model);

/** Start with the model's property, or with a name that no property has. */
export function resetKeep(described, onWrite) {
  [graph, afterWrite] = [described, onWrite];
  property.value =
    savedModel()?.db.property ?? unused("cluster", Object.keys(graph.nodeProperties), "_");
  modelName.value = current().model ?? "";
  $("#as-model").open = Boolean(current().model);
}

export function closeKeep() {
  keeping.stop();
  clearMessage();
}

function clearMessage() {
  say(status, "");
  $("#changes").replaceChildren();
}

export function showKeep(described) {
  graph = described;
  const { call } = current();
  if (call !== told) clearMessage();
  const isStopped = $("#workspace").dataset.phase === "stopped";
  for (const button of document.querySelectorAll("#keep button")) button.disabled = isStopped;
  $("#as-model").hidden = call.algorithm === "subclu";
  $("#save-model").textContent = savedModel() ? "Refit" : "Save";
  $("#show-changes").hidden = !savedModel();
  $("#models").replaceChildren(...graph.models.map(({ name }) => new Option(name)));
}

/** Do `work(call, signal)` for the call that the form shows now, and show the words that it gives. */
function act(work, onDone = () => {}) {
  if (keeping.isRunning) return say(status, "Wait until the last request has ended.", "warning");
  const { call } = current();
  clearMessage();
  const tell = (words, tone) => {
    told = current().call;
    say(status, words && told !== call ? `With the earlier settings: ${words}` : words, tone);
  };
  keeping.start(
    graph.name,
    async (signal) => {
      const lack = lackOf(call, graph);
      if (lack) throw lack;
      return work(await runnableCall(graph.name, call, signal), signal);
    },
    (answer) => {
      tell(answer?.words ?? "");
      if (answer?.changes) showChanges(answer.changes);
      onDone();
    },
    (error) => tell(error.message, "failure"),
  );
}

/** A config that replaces a model's. With no key at all, the server would use the saved one. */
function forModel(call, model) {
  const defining = ["nodeProperty", "latitude", "via", "nodeLabels", "weight", "partitionBy"];
  const dropped = defining.filter((key) => savedModel()?.config[key]).map((key) => [key, null]);
  return { assignNoise: false, ...Object.fromEntries(dropped), ...configOf(call), model };
}

async function write(call, name, model, signal) {
  const path = graphPath(graph.name);
  const isRefit = model && Boolean(savedModel());
  const isOwn = isRefit && savedModel().db.property === name;
  const config = model ? forModel(call, model) : configOf(call);
  const exists = Object.hasOwn((await describe(graph.name, signal)).nodeProperties, name);
  const question = `The nodes already have a property named “${name}”. Replace its values?`;
  if (exists && !isOwn && !confirm(question)) return { words: "Nothing was written." };
  const body = { ...config, db: { property: name, ...(exists && !isOwn && { overwrite: true }) } };
  const answer = await json(`${path}/algo/${call.algorithm}/write`, { body, signal });
  const wrote = `Wrote “${name}” on ${counted(answer.nodesWritten, "node")}`;
  const renumbered = answer.notices.find(({ code }) => code === "idsPassedOver");
  if (!model) return { words: `${wrote}. ${renumbered?.message ?? ""}` };
  if (!isRefit) return { words: `${wrote}, and saved the model “${model}”.` };
  const { rows, stats } = await json(`${path}/models/${encodeURIComponent(model)}/changes`, {
    signal,
  });
  return { words: `${wrote}, and refitted “${model}”: ${wordsFor(stats.changes)}.`, changes: rows };
}

async function previewChanges(call, signal) {
  const [path, { model }] = [`${graphPath(graph.name)}/algo`, current()];
  let refit = call;
  if (call.algorithm === "auto") {
    const { config } = await json(`${path}/auto/stats`, { body: configOf(call), signal });
    refit = { algorithm: "hdbscan", distance: config };
  }
  const body = { ...forModel(refit, model), algorithm: refit.algorithm };
  const { rows, stats } = await json(`${path}/changes/run`, { body, signal });
  return { words: `A refit of “${model}” would give: ${wordsFor(stats.changes)}.`, changes: rows };
}

const wordsFor = (counts) =>
  Object.entries(counts)
    .flatMap(([change, count]) => (count ? `${count} ${change}` : []))
    .join(", ") || "no clusters";

function showChanges(rows) {
  const changed = rows.filter(({ change }) => change !== "same").slice(0, MOST_CHANGES);
  const cells = ({ cluster, change, size, joined, left }) => [cluster, change, size, joined, left];
  if (changed.length)
    $("#changes").append(
      table(["Saved id", "Change", "Size", "Joined", "Left"], changed.map(cells)),
    );
}

for (const [form, saves] of [
  [$("#write"), false],
  [$("#model-form"), true],
]) {
  form.onsubmit = (event) => {
    event.preventDefault();
    if (!property.reportValidity()) return;
    const [name, model] = [property.value, saves ? current().model : null];
    act((call, signal) => write(call, name, model, signal), afterWrite);
  };
}
modelName.oninput = () => {
  update({ model: modelName.value.trim() || null });
  property.value = savedModel()?.db.property ?? property.value;
};
$("#show-changes").onclick = () => act(previewChanges);
$("#downloads").onclick = ({ target: { value: format } }) => {
  if (!format) return;
  act((call, signal) => {
    const [path, { algorithm }] = [graphPath(graph.name), call];
    const isTable = format === "csv";
    const route = isTable ? `labelled/${algorithm}` : `plot/${algorithm}?format=${format}`;
    const options = { body: configOf(call), accept: isTable ? "text/csv" : "*/*", signal };
    return download(`${graph.name}-${algorithm}.${format}`, `${path}/${route}`, options);
  });
};
