// Files before they are stored: how the server reads each, and the button that makes the graph.

import { $, counted, say, showView } from "./dom.js";
import { Latest } from "./latest.js";
import { listGraphs, nameFor, previewFiles, storeFiles, unused } from "./loading.js";
import { FileCard } from "./panels/file_card.js";
import { addressOf, go } from "./state.js";

const reading = new Latest("Reading");
const storing = new Latest("Storing");
const naming = new Latest();
const [form, name, status] = [$("#preview-open"), $("#new-name"), $("#preview-status")];
let cards = [];

const given = () => [cards.map((card) => card.file), cards.map((card) => card.options())];

export function showPreview(files) {
  closePreview();
  cards = files.map((file) => new FileCard(file, read));
  $("#preview-files").replaceChildren(...cards.map((card) => card.element));
  const stem = (name.value = nameFor(files[0].name));
  naming.start(null, listGraphs, (graphs) => {
    const taken = graphs.map((graph) => graph.name);
    if (name.value === stem) name.value = unused(stem, taken, "-");
  });
  showView("preview");
  read();
}

export function closePreview() {
  for (const work of [reading, storing, naming]) work.stop();
  setStoring(false);
  cards = [];
}

function read() {
  setOpen("Open", false); // nothing is stored before its reading has been shown
  say(status, "Reading…");
  $("#preview").ariaBusy = true;
  const failed = (error) => {
    $("#preview").ariaBusy = false;
    say(status, error.message, "failure");
  };
  reading.start(null, (signal) => previewFiles(...given(), signal), show, failed);
}

function show({ files, nodeCount, edgeCount, problem, warning }) {
  $("#preview").ariaBusy = false;
  cards.forEach((card, place) => card.show(files[place], problem));
  if (!cards.every((card) => card.isComplete())) {
    return say(status, "Tick two or more columns that name things, such as accounts and devices.");
  }
  setOpen(warning ? "Open anyway" : "Open", !problem);
  if (problem || warning) return say(status, problem ?? warning, problem ? "failure" : "warning");
  const edges = edgeCount ? ` and ${counted(edgeCount, "edge")}` : "";
  say(status, `This makes a graph of ${counted(nodeCount, "node")}${edges}.`);
}

function setOpen(textContent, isPossible) {
  Object.assign(form.querySelector(".primary"), { textContent, disabled: !isPossible });
}

function setStoring(isStoring) {
  $("#preview-files").inert = isStoring;
}

form.onsubmit = (event) => {
  event.preventDefault();
  if (storing.isRunning) return;
  const graph = name.value.trim();
  const distance = Object.assign({}, ...cards.map((card) => card.distance()));
  const call = { algorithm: "auto", distance, parameters: {} };
  setStoring(true);
  storing.start(
    graph,
    (signal) => storeFiles(graph, ...given(), signal),
    () => go(addressOf({ graph, call })),
    (error) => {
      setStoring(false);
      const doubt = error.status
        ? ""
        : " If it was stored even so, it is under Graphs and examples.";
      say(status, error.message + doubt, "failure");
    },
  );
};
$("#preview-cancel").onclick = () => go(location.hash || "#");
