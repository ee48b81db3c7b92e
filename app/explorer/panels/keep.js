// Keeping a result: as labels on the nodes, as a model, or as a file.
// Each button reads the state when it is pressed, so it never acts on an older run.

import { download, graphPath, json } from "../api.js";
import { configOf } from "../calls.js";
import { $, counted, say, table } from "../dom.js";
import { describe } from "../graph.js";
import { Latest } from "../latest.js";
import { unused } from "../loading.js";
import { lackOf, runnableCall } from "../scene.js";
import { hasBadNumber } from "./settings.js";
import { current, update } from "../state.js";

const MOST_CHANGES = 100;
const keeping = new Latest("Keeping the result");
const [status, property, modelName] = ["#kept", "#property", "#model"].map($);
/** The open graph, whom to tell of a write, and the call that the message on screen is about. */
let graph, afterWrite, told;
let isPropertyTyped = false;
let freeName;

const savedModel = () => graph.models.find(({ name }) => name === current().model);

/** Start with the model's property, or with a name that no property has. */
export function resetKeep(described, onWrite) {
  [graph, afterWrite] = [described, onWrite];
  freeName = unused("cluster", Object.keys(graph.nodeProperties), "_");
  property.value = savedModel()?.db.property ?? freeName;
  isPropertyTyped = false;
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
  if (hasBadNumber()) return say(status, "A box of the settings holds no number.", "failure");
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
      $("#changes").scrollIntoView({ block: "nearest" });
      onDone();
    },
    (error) => {
      tell(error.message, "failure");
      status.scrollIntoView({ block: "nearest" });
      onDone(); // a write that was cut off may have been committed
    },
  );
}

/**
 * Post a call that names a model. The server refuses one that lacks a key by which the model was
 * fitted, and the user is asked whether that is meant.
 */
async function postForModel(path, call, keys, signal) {
  // With no key of the fit at all, the server would use the model's config and not the form's.
  const body = { where: null, ...configOf(call), ...keys };
  for (;;) {
    try {
      return await json(path, { body, signal });
    } catch (error) {
      const { field } = error;
      if (error.status !== 422 || field in body || !savedModel()?.config[field]) throw error;
      const question = `The model was fitted with ${field}, and these settings have none. Go on?`;
      if (!confirm(question)) throw new Error("Nothing was changed.");
      body[field] = null;
    }
  }
}

/** Whether the user lets a property's values go. If they are a model's, the question says so. */
function mayReplace(name) {
  const owner = graph.models.find(({ db }) => db.property === name);
  const ids = owner ? ` It holds the lasting ids of the model “${owner.name}”.` : "";
  return confirm(`The nodes already have a property named “${name}”.${ids} Replace its values?`);
}

async function write(call, name, model, signal) {
  const path = graphPath(graph.name);
  const isRefit = model && Boolean(savedModel());
  const isOwn = isRefit && savedModel().db.property === name;
  const exists = Object.hasOwn((await describe(graph.name, signal)).nodeProperties, name);
  if (exists && !isOwn && !mayReplace(name)) return { words: "Nothing was written." };
  const db = { property: name, ...(exists && !isOwn && { overwrite: true }) };
  const route = `${path}/algo/${call.algorithm}/write`;
  const answer = await (model
    ? postForModel(route, call, { model, db }, signal)
    : json(route, { body: { ...configOf(call), db }, signal }));
  if (!answer.nodesWritten) return { words: "No node is in this run, so nothing was written." };
  const wrote = `Wrote “${name}” on ${counted(answer.nodesWritten, "node")}`;
  const renumbered = answer.notices.find(({ code }) => code === "idsPassedOver");
  if (!model) return { words: `${wrote}. ${renumbered?.message ?? ""}` };
  if (!isRefit) return { words: `${wrote}, and saved the model “${model}”.` };
  const changes = `${path}/models/${encodeURIComponent(model)}/changes`;
  const { rows, stats } = await json(changes, { signal }).catch(() => ({}));
  const counts = stats ? `: ${wordsFor(stats.changes)}` : "";
  return { words: `${wrote}, and refitted “${model}”${counts}.`, changes: rows };
}

async function previewChanges(call, signal) {
  const [path, { model }] = [`${graphPath(graph.name)}/algo`, current()];
  let refit = call;
  if (call.algorithm === "auto") {
    const { config } = await json(`${path}/auto/stats`, { body: configOf(call), signal });
    refit = { algorithm: "hdbscan", distance: config };
  }
  const keys = { model, algorithm: refit.algorithm };
  const { rows, stats } = await postForModel(`${path}/changes/run`, refit, keys, signal);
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
  if (!isPropertyTyped) property.value = savedModel()?.db.property ?? freeName;
};
property.oninput = () => (isPropertyTyped = true);
$("#show-changes").onclick = () => act(previewChanges);
$("#downloads").onclick = ({ target: { value: format } }) => {
  if (!format) return;
  act(async (call, signal) => {
    const [path, { algorithm }] = [graphPath(graph.name), call];
    const isTable = format === "csv";
    const route = isTable ? `labelled/${algorithm}` : `plot/${algorithm}?format=${format}`;
    const options = { body: configOf(call), accept: isTable ? "text/csv" : "*/*", signal };
    await download(`${graph.name}-${algorithm}.${format}`, `${path}/${route}`, options);
    const column = unused("cluster", Object.keys(graph.nodeProperties), "_");
    if (isTable && column !== "cluster") return { words: `This result is the column “${column}”.` };
  });
};
