// Which view is shown, and the ways to open a graph.

import { addressOf, readAddress } from "./address.js";
import { $, el } from "./dom.js";
import { storeExample, storeFiles } from "./loading.js";
import { showWelcome } from "./welcome.js";
import { closeGraph, openGraph } from "./workspace.js";

function show(view) {
  scrollTo(0, 0);
  $("#welcome").hidden = view !== "welcome";
  for (const part of ["#workspace", "#graph-title", "#home-link"]) {
    $(part).hidden = view !== "workspace";
  }
}

function welcome() {
  closeGraph();
  show("welcome");
  document.title = "Densigraph";
  return showWelcome((example) => attempt(example.title, storeExample(example), example.call));
}

function complain(title, error) {
  $("#reread").hidden = true;
  $("#welcome-failure").replaceChildren(el("strong", {}, title), "\n", error.message);
  $("#welcome-failure").hidden = false;
}

async function route() {
  const { graph, call } = readAddress();
  $("#welcome-failure").hidden = true;
  try {
    if (graph) await openGraph(graph, call, () => show("workspace"));
    else await welcome();
  } catch (error) {
    if (graph && error.status !== 401) welcome().catch(() => {});
    else show("welcome");
    const gone = new Error("It is not on this server. Choose another, or open a file.");
    const title = graph
      ? `The graph ${graph} could not be opened`
      : "The graphs could not be listed";
    complain(title, error.status === 404 ? gone : error);
  }
}

/** Open the graph that `storing` gives the name of, or say why there is none. */
async function attempt(what, storing, call) {
  try {
    location.hash = addressOf(await storing, call);
  } catch (error) {
    if (error.name === "AbortError") return;
    if (location.hash) history.pushState(null, "", "#");
    await welcome().catch(() => {});
    complain(`${what} could not be opened`, error);
    $("#reread").hidden = call || error.status !== 422;
  }
}

/** A refusal names the option that would settle it, so the form can send the files again. */
function openFiles(files, options = {}) {
  if (!files.length) return;
  $("#reread").onsubmit = (event) => {
    event.preventDefault();
    const given = [...new FormData(event.target)].filter(([, value]) => value);
    openFiles(files, Object.fromEntries(given));
  };
  if (!Object.keys(options).length) $("#reread").reset();
  attempt(files.map(({ name }) => name).join(", "), storeFiles(files, options));
}

for (const button of document.querySelectorAll(".opens-file")) {
  button.onclick = () => $("#file").click();
}
$("#file").onchange = ({ target }) => {
  openFiles([...target.files]);
  target.value = "";
};
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") openFiles([...event.dataTransfer.files]);
  });
}
addEventListener("hashchange", route);
route();
