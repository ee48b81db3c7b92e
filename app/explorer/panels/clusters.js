// The table of clusters, and SUBCLU's list of subspaces.

import { $, counted, el, percent, whole } from "../dom.js";
import { mark, singleOut } from "../scatter/scatter.js";
import { current, update } from "../state.js";
import { colourOf } from "../theme.js";
import { summaryOf, textOf } from "./profile.js";

const MOST_ROWS = 100;
const SETTLE_MS = 150;
const body = $("#clusters tbody");
/** The scene and the text property that the table was made for. */
let shown = {};
let timer;

export function showClusters(scene) {
  const text = textOf(scene);
  if (shown.scene !== scene || shown.text !== text) {
    shown = { scene, text };
    showRows(scene);
    showSubspaces(scene);
    mark({ captions: new Map() });
    clearTimeout(timer);
    if (text || scene.exact.distance.via) timer = setTimeout(showCaptions, SETTLE_MS, shown);
  }
  const { cluster } = current();
  for (const button of body.querySelectorAll("button"))
    button.ariaPressed = +button.value === cluster;
  singleOut(scene.sizes.has(cluster) ? cluster : null);
}

export function clearClusters() {
  shown = {};
  clearTimeout(timer);
  body.replaceChildren();
  $("#subspaces").hidden = true;
}

function showRows({ call, sizes }) {
  const [total, largest] = [d3.sum(sizes.values()), d3.max(sizes.values())];
  // In one subspace, the nodes outside its clusters may well be clustered in another.
  const nameOf = (cluster) =>
    cluster >= 0 ? cluster : call.algorithm === "subclu" ? "Others" : "Noise";
  const rows = [...sizes]
    .filter((_, place) => place < MOST_ROWS || place === sizes.size - 1)
    .map(([cluster, size]) => {
      const style = { background: colourOf(cluster) };
      const dot = el("i", { className: "dot", style });
      const bar = el("i", {
        style: { ...style, width: `${(100 * size) / largest}%` },
        hidden: !size,
      });
      return el(
        "tr",
        {
          onclick: () =>
            update({ cluster: current().cluster === cluster ? null : cluster, node: null }),
        },
        el("td", {}, el("button", { type: "button", value: cluster }, dot, nameOf(cluster))),
        el("td", { className: "share" }, bar),
        el("td", { className: "number", title: percent(size / total || 0) }, whole(size)),
      );
    });
  const more = sizes.size - rows.length;
  const note = el(
    "td",
    { className: "hint", colSpan: 3 },
    `and ${counted(more, "smaller cluster")}`,
  );
  if (more) rows.splice(-1, 0, el("tr", {}, note));
  body.replaceChildren(...rows);
  $("#share-heading").textContent = "Share";
}

/** Put each cluster's keywords, or the via nodes that it shares, in place of its bar. */
async function showCaptions(made) {
  const rows = await summaryOf(made.scene).catch(() => []); // the profile tells of a failure
  if (shown !== made || !rows.length) return;
  const words = new Map(rows.map((row) => [row.cluster, row.keywords ?? row.shared ?? []]));
  words.delete(-1);
  for (const button of body.querySelectorAll("button")) {
    const text = words.get(+button.value)?.join(", ") ?? "";
    Object.assign(button.parentElement.nextSibling, {
      className: "words",
      textContent: text,
      title: text,
    });
  }
  $("#share-heading").textContent = made.text ? "Keywords" : "Shared";
  const short = ([cluster, all]) => [cluster, all.slice(0, 2).join(", ").slice(0, 30)];
  if (made.text) mark({ captions: new Map([...words].map(short)) });
}

function showSubspaces({ subspaces, subspace: chosen }) {
  const hadFocus = $("#subspaces").contains(document.activeElement);
  const buttons = subspaces.map((subspace) =>
    el(
      "button",
      {
        type: "button",
        "aria-pressed": subspace === chosen,
        onclick: () => update({ subspace: subspace.names }),
      },
      subspace.names.join(", "),
      el("span", { className: "hint" }, counted(subspace.sizes.size - 1, "cluster")),
    ),
  );
  $("#subspaces ul").replaceChildren(...buttons.map((button) => el("li", {}, button)));
  $("#subspaces").hidden = !subspaces.length;
  if (hadFocus) $("#subspaces [aria-pressed=true]")?.focus();
}
