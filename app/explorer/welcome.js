// The first view: a card for each example, and a link to each stored graph.

import { addressOf } from "./address.js";
import { $, el } from "./dom.js";
import { EXAMPLES, generate } from "./examples.js";
import { graphNames } from "./loading.js";
import { colourOf, radiusFor, theme } from "./theme.js";

export async function showWelcome(onExample) {
  if (!$("#examples li")) $("#examples").append(...EXAMPLES.map((each) => card(each, onExample)));
  const links = (await graphNames()).map((name) => el("a", { href: addressOf(name) }, name));
  $("#graphs").replaceChildren(...links.map((link) => el("li", {}, link)));
  $("#stored").hidden = !links.length;
}

function card(example, onExample) {
  const button = el(
    "button",
    { type: "button", onclick: () => onExample(example) },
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
