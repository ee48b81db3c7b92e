// The words around the picture: the headline, the notices, and what stands in for a result.

import { $, counted, el, percent, sizeOf, whole } from "../dom.js";

/** `running`, `ready` or `stopped`. */
export function setPhase(phase) {
  $("#workspace").dataset.phase = phase;
  $("#picture").ariaBusy = phase === "running";
  $("#obstacle").hidden = phase !== "stopped";
}

export function showGraphTitle(graph) {
  $("#graph-name").textContent = graph.name;
  $("#graph-size").textContent = sizeOf(graph);
  document.title = `${graph.name} · Densigraph`;
}

export function showSummary(stats, notices) {
  const share = percent(stats.noiseCount / stats.nodeCount || 0);
  const noise = stats.noiseCount ? `${whole(stats.noiseCount)} noise (${share})` : "no noise";
  const where = stats.subspaceCount ? ` in ${counted(stats.subspaceCount, "subspace")}` : "";
  $("#summary").replaceChildren(
    `${counted(stats.clusterCount, "cluster")}${where} `,
    el("span", {}, noise),
  );
  $("#timing").textContent = `computed in ${whole(Math.ceil(stats.computeTimeMs))} ms`;
  const hasBorder = "borderCount" in stats;
  $("#legend-core").textContent = hasBorder ? `${whole(stats.coreCount)} core` : "in a cluster";
  $("#legend-border").textContent = hasBorder ? `${whole(stats.borderCount)} border` : "";
  $("#legend-border").parentElement.hidden = !hasBorder;
  $("#legend-noise").textContent = where ? "not listed in this subspace" : "noise";
  // What `auto` left out belongs with the distance, and is no warning.
  const isAside = ({ code }) => code === "unusedProperties";
  $("#unused").textContent = notices.find(isAside)?.message ?? "";
  const messages = new Set(notices.filter((each) => !isAside(each)).map(({ message }) => message));
  $("#notices").replaceChildren(...[...messages].map((message) => el("li", {}, message)));
}

export function clearSummary() {
  for (const part of ["#summary", "#timing", "#notices", "#unused"]) $(part).replaceChildren();
}

/** Say why there is no result. With `onRetry` there is a button to try again. */
export function showObstacle(title, advice, onRetry) {
  clearSummary();
  $("#obstacle h2").textContent = title;
  $("#obstacle p").textContent = advice;
  Object.assign($("#retry"), { hidden: !onRetry, onclick: onRetry });
  setPhase("stopped");
}
