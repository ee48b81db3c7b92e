// The API key: asked for when the server wants one, and kept for this tab alone.

import { $ } from "./dom.js";

const NAME = "densigraph-key";
let asking = null;

export const apiKey = () => sessionStorage.getItem(NAME);

/** Whether the user gave a key. Calls that are refused together share one question. */
export function askForKey(complaint) {
  return (asking ??= new Promise((resolve) => {
    const dialog = $("#key-dialog");
    $("#key-failure").hidden = !complaint;
    $("#key-failure").textContent = complaint ?? "";
    dialog.returnValue = "";
    dialog.onclose = () => {
      if (dialog.returnValue) sessionStorage.setItem(NAME, $("#key").value.trim());
      $("#key").value = "";
      asking = null;
      resolve(Boolean(dialog.returnValue));
    };
    dialog.showModal();
  }));
}
