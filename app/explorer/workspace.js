// One open graph: each change of the state runs its call, and the result fills the panels.

import { isSame } from "./calls.js";
import { $, showView } from "./dom.js";
import { describe, examine } from "./graph.js";
import { Latest } from "./latest.js";
import { readingNotices } from "./loading.js";
import { clearCharts, showCharts } from "./panels/charts.js";
import { clearClusters, showClusters } from "./panels/clusters.js";
import { closeConsole, resetConsole } from "./panels/console.js";
import { clearDetail, showDetail } from "./panels/detail.js";
import { closeKeep, resetKeep, showKeep } from "./panels/keep.js";
import { clearLevels, showLevels } from "./panels/levels.js";
import { markField, offerSettings, showSettings } from "./panels/settings.js";
import { showSnippets } from "./panels/snippets.js";
import {
  clearSummary,
  setPhase,
  showGraphTitle,
  showObstacle,
  showSummary,
} from "./panels/summary.js";
import { clearOutlines, showOutlines } from "./scatter/outlines.js";
import { clearScatter, showScatter } from "./scatter/scatter.js";
import { lackOf, makeScene } from "./scene.js";
import { current } from "./state.js";

const KEEPS_CHANGING = {
  message: "The graph keeps changing, so the picture may not match the clusters.",
};
const opening = new Latest("Opening");
const running = new Latest("Clustering");
const checking = new Latest();

/** The open graph; what was last drawn of it; and the `[call, subspace]` of the last run begun. */
let graph, scene, asked;

const wanted = () => [current().call, current().subspace];

export function openGraph(name, onFailure) {
  const work = async (signal) => examine(await describe(name, signal), signal);
  const onOpen = (examined) => {
    adopt(examined);
    resetKeep(graph, checkGraph);
    resetConsole(name, checkGraph);
    showView("workspace");
    followState();
  };
  $("#workspace").inert = true;
  setPhase("running");
  opening.start(name, work, onOpen, onFailure);
}

export function closeGraph() {
  for (const work of [opening, running, checking]) work.stop();
  graph = scene = asked = null;
  for (const close of [clearResults, clearScatter, clearSummary, closeKeep, closeConsole]) close();
}

function clearResults() {
  for (const clear of [clearCharts, clearClusters, clearDetail, clearLevels, clearOutlines])
    clear();
}

/** Bring the page into line with the state. */
export function followState({ dragged = false } = {}) {
  if (!graph) return;
  const isCurrent = scene && isSame(scene.call, current().call);
  showSettings(current().call, isCurrent ? scene.exact : null);
  showSnippets(graph.name, isCurrent ? scene.runnable : current().call);
  // A drag lets the run in flight finish, so that the colours keep coming. Anything else stops it.
  if (!isSame(asked, wanted()) && !(dragged && running.isRunning)) run({ dragged });
  // The table and the charts are of the last run, so they wait for the new one.
  for (const part of ["#clusters", "#charts"]) $(part).inert = running.isRunning;
  if (!isSame(scene?.call.distance, current().call.distance)) clearLevels();
  if (!running.isRunning) {
    showChoice();
    // A profile or a chain is of the graph as it is now, and the picture must be too.
    if (scene && (current().cluster !== null || current().node !== null)) checkGraph();
  }
  showKeep(graph);
}

function adopt(examined) {
  graph = examined;
  $("#workspace").inert = false;
  showGraphTitle(graph);
  offerSettings(graph);
}

/** Take in any change that the graph has had, and say whether there was one. */
async function hasChanged(signal) {
  const described = await describe(graph.name, signal);
  signal.throwIfAborted();
  if (described.version === graph.version) return false;
  const examined = await examine(described, signal);
  signal.throwIfAborted();
  adopt(examined);
  return true;
}

/** Draw the graph afresh if it has changed, whether by this page or by another caller. */
function checkGraph() {
  if (!graph) return;
  const changed = async (signal) => (await describe(graph.name, signal)).version !== graph.version;
  checking.start(
    graph.name,
    changed,
    (isSo) => isSo && run(),
    () => run(),
  );
}

function run({ dragged = false } = {}) {
  const [call, subspace] = (asked = wanted());
  markField(null);
  setPhase("running");
  checking.stop();
  const work = async (signal) => {
    if (!dragged) await hasChanged(signal);
    const lack = lackOf(call, graph);
    if (lack) throw lack;
    const make = () => makeScene(graph, call, subspace, scene, signal);
    const made = await make();
    if (!(await hasChanged(signal))) return made;
    const again = await make();
    return { ...again, isBlurred: await hasChanged(signal) };
  };
  running.start(graph.name, work, show, fail);
}

function show(made) {
  if (made.graph !== scene?.graph) clearResults();
  scene = made;
  const { result, layout, isBlurred } = scene;
  const notices = [
    result.stats.notices,
    layout.stats.notices,
    readingNotices.get(graph.name) ?? [],
  ];
  showSummary(result.stats, [...(isBlurred ? [KEEPS_CHANGING] : []), ...notices.flat()]);
  showScatter(layout, scene.labels);
  showCharts(scene);
  showLevels(scene);
  showOutlines(scene);
  if (!isSame(asked, wanted())) {
    showChoice();
    return run({ dragged: true });
  }
  setPhase("ready");
  followState();
}

/** Show what is singled out, which takes no new run. */
function showChoice() {
  if (!scene) return;
  showClusters(scene);
  showDetail(scene);
}

function fail(error) {
  const isCancelled = error.name === "AbortError";
  if (!isCancelled && !isSame(asked, wanted())) return run();
  [scene, asked] = [null, wanted()];
  clearResults();
  markField(error.field);
  if (error.title) showObstacle(error.title, error.message);
  else if (isCancelled)
    showObstacle("Cancelled", "Nothing was changed. Try other settings, or run these again.", () =>
      run(),
    );
  else if (error.status === 422) showObstacle("These settings cannot run", error.message);
  else showObstacle("The run failed", error.message, () => run());
  followState();
}

addEventListener("focus", () => running.isRunning || checkGraph());
