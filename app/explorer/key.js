// The API key: asked for when the server wants one, and kept for this tab alone.

import { $ } from "./dom.js";

const NAME = "densigraph-key";
const dialog = $("#key-dialog");
let asking = null;

export const apiKey = () => sessionStorage.getItem(NAME);

/** Whether the user gave a key that works. Calls that are refused together share one question. */
export function askForKey() {
  return (asking ??= new Promise((resolve) => {
    $("#key-failure").hidden = true;
    dialog.returnValue = "";
    dialog.onclose = () => {
      $("#key").value = "";
      asking = null;
      resolve(Boolean(dialog.returnValue));
    };
    dialog.showModal();
  }));
}

/** A key replaces the one in use only after the server has accepted it. */
dialog.querySelector("form").onsubmit = async (event) => {
  event.preventDefault();
  const key = $("#key").value.trim();
  const headers = { Authorization: `Bearer ${key}` };
  const response = await fetch("v1/tasks?limit=1", { headers }).catch(() => null);
  if (!response?.ok) {
    const problem = await response?.json().catch(() => null);
    $("#key-failure").textContent = problem?.detail ?? "The server does not answer.";
    $("#key-failure").hidden = false;
  } else if (dialog.open) {
    sessionStorage.setItem(NAME, key);
    $("#change-key").hidden = false;
    dialog.close("given");
  }
};
$("#key-cancel").onclick = () => dialog.close();
$("#change-key").onclick = askForKey;
$("#change-key").hidden = !apiKey();
