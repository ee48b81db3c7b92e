// The table of clusters, the profile of a chosen one, and SUBCLU's list of subspaces.

import { graphPath, json } from "../api.js";
import { configOf } from "../clustering.js";
import { $, brief, counted, el, percent, table, whole } from "../dom.js";
import { watched } from "../progress.js";
import { highlight } from "../scatter/scatter.js";
import { colourOf } from "../theme.js";

const MOST_ROWS = 100;
let profiling;

export function showClusters(graph, call, sizes) {
  const [total, largest] = [d3.sum(sizes.values()), d3.max(sizes.values())];
  // In one subspace, the nodes outside its clusters may well be clustered in another.
  const nameOf = (cluster) =>
    cluster >= 0 ? cluster : call.algorithm === "subclu" ? "Others" : "Noise";
  const rows = [...sizes]
    .filter((_, place) => place < MOST_ROWS || place === sizes.size - 1)
    .map(([cluster, size]) => {
      const style = { background: colourOf(cluster) };
      const dot = el("i", { className: "dot", style });
      const button = el("button", { type: "button", "aria-pressed": false }, dot, nameOf(cluster));
      const bar = el("i", {
        style: { ...style, width: `${(100 * size) / largest}%` },
        hidden: !size,
      });
      return el(
        "tr",
        {
          onclick: () =>
            choose(graph, call, button.ariaPressed === "true" ? null : cluster, button),
        },
        el("td", {}, button),
        el("td", { className: "number" }, whole(size)),
        el("td", { className: "share" }, bar),
        el("td", { className: "number" }, percent(size / total || 0)),
      );
    });
  const more = sizes.size - rows.length;
  const note = el(
    "td",
    { className: "hint", colSpan: 4 },
    `and ${counted(more, "smaller cluster")}`,
  );
  if (more) rows.splice(-1, 0, el("tr", {}, note));
  $("#clusters tbody").replaceChildren(...rows);
  choose(graph, call, null);
}

export function clearClusters() {
  for (const part of ["#clusters tbody", "#profile"]) $(part).replaceChildren();
  $("#subspaces").hidden = true;
}

async function choose(graph, call, cluster, button) {
  for (const each of document.querySelectorAll("#clusters [aria-pressed]")) {
    each.ariaPressed = each === button && cluster !== null;
  }
  highlight(cluster);
  profiling?.abort();
  const say = (text) => el("p", { className: "hint" }, text);
  $("#profile").replaceChildren(cluster === null ? say("Choose a row to single it out.") : "");
  if (cluster === null || call.algorithm === "subclu") return;
  const controller = (profiling = new AbortController());
  const path = `${graphPath(graph)}/algo/clusterSummary/run`;
  const work = (signal) => json(path, { body: configOf(call), signal });
  try {
    const answer = await watched("Describing", graph, work, controller);
    const rows = answer.rows.filter((row) => row.cluster === cluster);
    const values = rows
      .filter((row) => row.property)
      .map((row) => [row.property, row.mean, row.median]);
    const round = (value) => (typeof value === "number" ? d3.format(",.4~r")(value) : brief(value));
    $("#profile").replaceChildren(
      values.length ? table(["Property", "Mean", "Median"], values, round) : "",
      rows.length
        ? say(`${cluster < 0 ? "Farthest" : "Typical"}: ${rows[0].exemplars.map(brief).join(", ")}`)
        : "",
    );
  } catch (error) {
    if (!controller.signal.aborted) $("#profile").replaceChildren(say(error.message));
  }
}

export function showSubspaces(subspaces, chosen, onChoose) {
  const hadFocus = $("#subspaces").contains(document.activeElement);
  const buttons = subspaces.map((subspace) =>
    el(
      "button",
      { type: "button", "aria-pressed": subspace === chosen, onclick: () => onChoose(subspace) },
      subspace.names.join(", "),
      el("span", { className: "hint" }, counted(subspace.sizes.size - 1, "cluster")),
    ),
  );
  $("#subspaces ul").replaceChildren(...buttons.map((button) => el("li", {}, button)));
  $("#subspaces").hidden = !subspaces.length;
  if (hadFocus) $("#subspaces [aria-pressed=true]")?.focus();
}
