// The words around the picture: the headline, the notices, and what stands in for a result.

import { $, counted, el, percent, whole } from "../dom.js";

/** `running`, `ready` or `stopped`. */
export function setState(state) {
  $("#workspace").dataset.state = state;
  $("#picture").ariaBusy = state === "running";
  $("#obstacle").hidden = state !== "stopped";
}

export function showGraphTitle({ name, nodeCount, edgeCount }) {
  const edges = edgeCount ? `, ${counted(edgeCount, "edge")}` : "";
  $("#graph-name").textContent = name;
  $("#graph-size").textContent = counted(nodeCount, "node") + edges;
  document.title = `${name} · Densigraph`;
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
  $("#legend-border").hidden = !("borderCount" in stats);
  $("#legend-noise").textContent = where ? "not listed in this subspace" : "noise";
  const messages = new Set(notices.map(({ message }) => message));
  $("#notices").replaceChildren(...[...messages].map((message) => el("li", {}, message)));
}

export function clearSummary() {
  for (const part of ["#summary", "#timing", "#notices"]) $(part).replaceChildren();
}

/** Say why there is no result. With `onRetry` there is a button to try again. */
export function showObstacle(title, advice, onRetry) {
  clearSummary();
  $("#obstacle h2").textContent = title;
  $("#obstacle p").textContent = advice;
  Object.assign($("#retry"), { hidden: !onRetry, onclick: onRetry });
  setState("stopped");
}
