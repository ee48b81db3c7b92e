// The first view: the stored graphs, and a card for each example.

import { $, el, showView } from "./dom.js";
import { EXAMPLES, generate } from "./examples.js";
import { Latest } from "./latest.js";
import { listGraphs, storeExample } from "./loading.js";
import { showStored } from "./panels/stored.js";
import { addressOf, go } from "./state.js";
import { colourOf, radiusFor, theme } from "./theme.js";

const listing = new Latest();
const storing = new Latest("Storing");

export function showWelcome() {
  if (!$("#examples li")) $("#examples").append(...EXAMPLES.map(card));
  showView("welcome");
  list();
}

export function closeWelcome() {
  listing.stop();
  storing.stop();
}

export function complain(title, message) {
  $("#welcome-failure").replaceChildren(el("strong", {}, title), "\n", message);
  $("#welcome-failure").hidden = false;
}

function list() {
  $("#welcome-failure").hidden = true;
  const failed = (title) => (error) => complain(title, error.message);
  const removal = { onRemoved: list, onFailure: failed("Nothing was removed") };
  const work = async (signal) => showStored(await listGraphs(signal), signal, removal);
  listing.start(null, work, () => {}, failed("The graphs could not be listed"));
}

function open(example) {
  storing.start(
    example.name,
    (signal) => storeExample(example, signal),
    () => go(addressOf({ graph: example.name, call: example.call })),
    (error) => complain(`${example.title} could not be opened`, error.message),
  );
}

function card(example) {
  const button = el(
    "button",
    { type: "button", onclick: () => open(example) },
    thumbnail(generate(example)),
    el("strong", {}, example.title),
    el("span", { className: "tag" }, example.call.algorithm.toUpperCase()),
    el("span", { className: "hint" }, example.blurb),
  );
  return el("li", {}, button);
}

function thumbnail({ sketch, links }) {
  const x = d3.scaleLinear(
    d3.extent(sketch, ([x]) => x),
    [14, 266],
  );
  const y = d3.scaleLinear(
    d3.extent(sketch, ([, y]) => y),
    [122, 10],
  );
  const at = (node) => `${x(node[0]).toFixed(1)},${y(node[1]).toFixed(1)}`;
  const svg = d3.create("svg").attr("viewBox", "0 0 280 132").attr("aria-hidden", true);
  const stroke = (path, colour, width) =>
    svg.append("path").attr("d", path.join("")).attr("stroke", colour).attr("stroke-width", width);
  const lines = links.map(([a, b]) => `M${at(sketch[a])}L${at(sketch[b])}`);
  stroke(lines, theme.edge, links.length > 100 ? 0.15 : 0.8);
  for (const [group, nodes] of d3.sort(
    d3.group(sketch, (node) => node[2]),
    ([group]) => group,
  )) {
    const dots = nodes.map((node) => `M${at(node)}h0`);
    const width = radiusFor(sketch.length) * (links.length ? 1 : 0.7);
    stroke(dots, colourOf(group), width).attr("stroke-linecap", "round");
  }
  return svg.node();
}
