// A node's cluster and properties, beside it.

import { exactJson, graphPath } from "../api.js";
import { $, brief, el } from "../dom.js";
import { colourOf } from "../theme.js";

const MOST_PROPERTIES = 12;
const tooltip = $("#tooltip");
let timer, controller;

export function hideTooltip() {
  clearTimeout(timer);
  controller?.abort();
  tooltip.hidden = true;
}

/** The id and `role` come at once, and the properties when the pointer has come to rest. */
export function showTooltip(graph, id, cluster, role, point) {
  hideTooltip();
  const dot = el("i", { className: "dot", style: { background: colourOf(cluster) } });
  tooltip.replaceChildren(
    el("p", {}, dot, el("strong", {}, brief(id))),
    el("p", { className: "hint" }, role),
  );
  tooltip.hidden = false;
  place(point);
  timer = setTimeout(async () => {
    controller = new AbortController();
    const path = `${graphPath(graph)}/nodes/${encodeURIComponent(id)}`;
    const node = await exactJson(path, { signal: controller.signal }).catch(() => null);
    if (node?._id !== id) return;
    const { _id, _labels, ...properties } = node;
    const entries = [
      ...(_labels?.length ? [["labels", _labels.join(", ")]] : []),
      ...Object.entries(properties),
    ];
    const rows = entries
      .slice(0, MOST_PROPERTIES)
      .map(([name, value]) => el("tr", {}, el("th", {}, brief(name)), el("td", {}, brief(value))));
    const more = entries.length - rows.length;
    tooltip.append(
      el("table", {}, ...rows),
      more ? el("p", { className: "hint" }, `and ${more} more`) : "",
    );
    place(point);
  }, 50);
}

function place([x, y]) {
  const { clientWidth, clientHeight } = tooltip.parentElement;
  const fits = x + 16 + tooltip.offsetWidth < clientWidth;
  tooltip.style.left = `${Math.max(0, fits ? x + 16 : x - 16 - tooltip.offsetWidth)}px`;
  tooltip.style.top = `${Math.max(0, Math.min(y - 20, clientHeight - tooltip.offsetHeight))}px`;
}
