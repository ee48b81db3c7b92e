// One open graph: each change of the settings runs a call, and its result fills the panels.

import { addressOf } from "./address.js";
import { graphPath, json } from "./api.js";
import { chooseMissing, cluster, labelsFor, layOut, sizesOf, subspacesOf } from "./clustering.js";
import { firstCall } from "./first_call.js";
import { readingNotices } from "./loading.js";
import { clearCharts, showCharts } from "./panels/charts.js";
import { clearClusters, showClusters, showSubspaces } from "./panels/clusters.js";
import { resetConsole } from "./panels/console.js";
import { offerKeep, resetKeep } from "./panels/keep.js";
import { markField, readSettings, setParameters, showSettings } from "./panels/settings.js";
import { showSnippets } from "./panels/snippets.js";
import {
  clearSummary,
  setState,
  showGraphTitle,
  showObstacle,
  showSummary,
} from "./panels/summary.js";
import { watched } from "./progress.js";
import { clearScatter, showScatter } from "./scatter/scatter.js";

const CHANGES_THE_GRAPH = /\b(insert|set|remove|delete|write)\b/i;

let graph, layout, subspaceKey, addressTimer;
/** The controller of the run in flight, and whether a slider has moved since it began. */
let [running, isStale] = [null, false];
let visits = 0;

/** `onOpen` is called once the graph is known to exist. */
export async function openGraph(name, call, onOpen) {
  closeGraph();
  const visit = visits;
  const described = await json(graphPath(name));
  call ??= await firstCall(described);
  if (visit !== visits) return;
  resetKeep(described);
  resetConsole(name, (statement) => CHANGES_THE_GRAPH.test(statement) && refresh());
  onOpen();
  start(described, call);
}

export function closeGraph() {
  visits++;
  running?.abort();
  running = graph = layout = subspaceKey = null;
  clearTimeout(addressTimer);
  for (const clear of [clearScatter, clearCharts, clearClusters, clearSummary]) clear();
}

async function refresh() {
  if (!graph) return;
  const [visit, wasEmpty] = [visits, !graph.nodeCount];
  const described = await json(graphPath(graph.name));
  const call = wasEmpty ? await firstCall(described) : readSettings();
  if (visit !== visits) return;
  layout = null;
  clearCharts();
  start(described, call);
}

function start(described, call) {
  graph = described;
  showGraphTitle(graph);
  showSettings(graph, call, changed);
  changed();
}

/** A drag lets the run in flight finish, so that the colours keep coming. Anything else stops it. */
function changed({ dragged = false } = {}) {
  if (running && dragged) isStale = true;
  else attempt(run);
}

async function attempt(work) {
  running?.abort();
  const controller = (running = new AbortController());
  isStale = false;
  markField(null);
  setState("running");
  try {
    await watched("Clustering", graph.name, work, controller);
  } catch (error) {
    if (running !== controller) return;
    markField(error.field);
    if (controller.signal.aborted) {
      isStale = false;
      stop("Cancelled", "Nothing was changed. Try other settings, or run these again.", changed);
    } else if (error.status === 422) stop("These settings cannot run", error.message);
    else stop("The run failed", error.message, changed);
  }
  if (running !== controller) return;
  running = null;
  if (isStale) changed();
}

function stop(title, advice, onRetry) {
  clearCharts();
  offerKeep(graph.name, null);
  showObstacle(title, advice, onRetry);
}

/** What is missing before a call can run, as a title and advice. */
function lack({ distance }) {
  if (!graph.nodeCount) {
    return ["This graph is empty", "Add nodes with INSERT in the console below, or open a file."];
  }
  if (!graph.edgeCount && !/integer|float/.test(Object.values(graph.nodeProperties))) {
    const advice = "These nodes have no numbers and no edges. Open a file with columns of numbers";
    return [
      "There is nothing to measure",
      `${advice}, or with edges in columns named source and target.`,
    ];
  }
  if (distance.nodeProperty?.length === 0) {
    return ["Choose the columns", "Under Distance, tick the columns that make two nodes alike."];
  }
  if (distance.metric === "haversine" && !(distance.latitude && distance.longitude)) {
    return ["Choose the coordinates", "Under Distance, choose the latitude and the longitude."];
  }
  return null;
}

async function run(signal) {
  const call = readSettings();
  showSnippets(graph.name, call);
  if (lack(call)) return stop(...lack(call));
  const chosen = await chooseMissing(graph.name, call, signal);
  if (chosen) setParameters((call.parameters = chosen));
  await show(call, await cluster(graph.name, call, signal), signal);
}

async function show(call, result, signal) {
  const subspaces = result.subspace ? subspacesOf(result) : [];
  const subspace = subspaces.find(({ key }) => key === subspaceKey) ?? subspaces[0];
  const config = { ...call.distance, subspace: subspace?.names };
  const key = JSON.stringify(config);
  if (layout?.key !== key) layout = { ...(await layOut(graph.name, config, signal)), key };
  signal.throwIfAborted();

  const sizes = subspace?.sizes ?? sizesOf(result);
  const notices = [
    result.stats.notices,
    layout.stats.notices,
    readingNotices.get(graph.name) ?? [],
  ];
  showSummary(result.stats, notices.flat());
  showSubspaces(subspaces, subspace, (picked) => {
    subspaceKey = picked.key;
    attempt(running ? run : (signal) => show(call, result, signal));
  });
  showCharts(graph.name, call, (eps) => {
    setParameters({ eps });
    changed();
  });
  showClusters(graph.name, call, sizes);
  showScatter(layout, labelsFor(layout, result, sizes));
  showSnippets(graph.name, call);
  offerKeep(graph.name, call);
  setState("ready");
  clearTimeout(addressTimer); // browsers limit how often the address may change
  addressTimer = setTimeout(() => history.replaceState(null, "", addressOf(graph.name, call)), 300);
}
