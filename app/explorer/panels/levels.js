// The one control of `auto`: a slider through the few distinct clusterings, from fine to coarse.

import { graphPath, json } from "../api.js";
import { configOf, isSame, withParameters, without } from "../calls.js";
import { $, counted, whole } from "../dom.js";
import { Latest } from "../latest.js";
import { current, update } from "../state.js";

const slider = $("#level");
const listing = new Latest();
/** The config whose `levels` are listed, and the size of the level on screen. */
let asked, size;
let levels = [];

export function showLevels({ graph, call, exact }) {
  if (call.algorithm !== "auto" || call.distance.partitionBy) return clearLevels();
  const body = without(configOf(exact), "minClusterSize");
  size = exact.parameters.minClusterSize;
  if (isSame(body, asked)) {
    if (!listing.isRunning && isSame(call, current().call)) draw(); // and not in the midst of a drag
    return;
  }
  clearLevels();
  asked = body;
  listing.start(
    graph.name,
    (signal) => json(`${graphPath(graph.name)}/algo/levels/run`, { body, signal }),
    ({ rows }) => {
      levels = d3.sort(rows, (level) => level.minClusterSize);
      draw();
    },
    (error) => {
      asked = null;
      $("#level-text").textContent = error.message;
    },
  );
}

export function clearLevels() {
  listing.stop();
  [asked, levels] = [null, []];
  slider.disabled = true;
  $("#level-text").textContent = "";
}

function draw() {
  slider.disabled = levels.length < 2;
  slider.max = Math.max(levels.length - 1, 0);
  slider.value = d3.minIndex(levels, (level) => Math.abs(level.minClusterSize - size));
  describe(levels.findIndex((level) => level.minClusterSize === size));
}

function describe(place) {
  const level = levels[place];
  let words = `Clusters of at least ${whole(size)} nodes.`;
  if (level && levels.length === 1) words = "There is only one level.";
  else if (level) {
    const best = level.chosen ? ", the best" : "";
    words = `${place + 1} of ${levels.length}${best}: ${counted(level.clusterCount, "cluster")}`;
  }
  slider.ariaValueText = $("#level-text").textContent = words;
}

slider.oninput = () => {
  const { minClusterSize, chosen } = levels[slider.value];
  describe(+slider.value);
  const call = withParameters(current().call, { minClusterSize: chosen ? null : minClusterSize });
  update({ call }, { dragged: true });
};
