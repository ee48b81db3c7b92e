// Which view is shown, and the ways to bring files.

import { $, showView } from "./dom.js";
import { closePreview, showPreview } from "./preview.js";
import { current, watchState } from "./state.js";
import { closeWelcome, complain, showWelcome } from "./welcome.js";
import { closeGraph, followState, openGraph } from "./workspace.js";

function onState({ arrived, dragged }) {
  if (!arrived) return followState({ dragged });
  closeViews();
  const { graph } = current();
  if (!graph) return showWelcome();
  openGraph(graph, (error) => {
    if (error.status === 401) showView("welcome");
    else showWelcome();
    const gone = "It is not on this server. Choose another, or open a file.";
    complain(`The graph ${graph} could not be opened`, error.status === 404 ? gone : error.message);
  });
}

function closeViews() {
  for (const close of [closeWelcome, closePreview, closeGraph]) close();
}

function openFiles(files) {
  if (!files.length) return;
  closeViews();
  showPreview(files);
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

/** A double click on a button that changes data counts once, however soon the first is answered. */
function ignoreRepeat(event) {
  if (event.detail < 2 || !event.target.closest?.(".primary, #examples button")) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("click", ignoreRepeat, { capture: true });
watchState(onState);
