// The call on screen as a curl command and as GQL. The key itself is never shown.

import { graphPath } from "../api.js";
import { configOf } from "../calls.js";
import { $ } from "../dom.js";
import { apiKey } from "../key.js";

const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export const gqlName = (name) => `\`${name.replace(/[`\\]/g, "\\$&")}\``;

function gqlValue(value) {
  if (value?.constructor !== Object) return JSON.stringify(value);
  const entry = ([key, inner]) =>
    `${/^\p{L}\w*$/u.test(key) ? key : gqlName(key)}: ${gqlValue(inner)}`;
  return `{${Object.entries(value).map(entry).join(", ")}}`;
}

export const gqlCall = (call) => `CALL algo.${call.algorithm}(${gqlValue(configOf(call))})`;

export function showSnippets(graph, call) {
  const config = configOf(call);
  const url = new URL(`${graphPath(graph)}/algo/${call.algorithm}/run`, location);
  $("#curl").textContent = [
    `curl ${shellWord(url.href)}`,
    ...(apiKey() ? ['-H "Authorization: Bearer $DENSIGRAPH_API_KEY"'] : []),
    `-d ${shellWord(JSON.stringify(config))}`,
  ].join(" \\\n  ");
  $("#gql").textContent = [
    gqlCall(call),
    "YIELD nodeId, cluster",
    "RETURN cluster, count(nodeId) AS size ORDER BY size DESC",
  ].join("\n");
}

for (const button of document.querySelectorAll("[data-copies]")) {
  button.onclick = async () => {
    const snippet = $(`#${button.dataset.copies}`);
    getSelection().selectAllChildren(snippet); // there is no clipboard over plain HTTP
    const copied = await navigator.clipboard?.writeText(snippet.textContent).then(
      () => true,
      () => false,
    );
    button.textContent = copied ? "Copied" : "Press Ctrl+C";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  };
}
