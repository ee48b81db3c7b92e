// Writing the labels back, and downloading them or their picture.

import { download, graphPath, json } from "../api.js";
import { configOf } from "../clustering.js";
import { $, counted, report } from "../dom.js";
import { unused } from "../loading.js";
import { watched } from "../progress.js";
import { gqlCall } from "./snippets.js";

const RESULTS = { hdbscan: "outlierScore", dbscan: "pointType", subclu: "subspace" };

/** Start with a name that no property has. */
export function resetKeep(graph) {
  $("#property").value = unused("cluster", Object.keys(graph.nodeProperties), "_");
  report($("#kept"), () => "");
}

/** Let the buttons act on a call, or with none on nothing. */
export function offerKeep(graph, call) {
  for (const button of document.querySelectorAll("#keep button")) button.disabled = !call;
  const act = (title, work) => report($("#kept"), () => watched(title, graph, work));
  $("#write").onsubmit = (event) => {
    event.preventDefault();
    act("Writing", (signal) => write(graph, call, $("#property").value, signal));
  };
  $("#downloads").onclick = ({ target: { value: format } }) => {
    if (!format) return;
    const name = `${graph}-${call.algorithm}.${format}`;
    const path = `${graphPath(graph)}/plot/${call.algorithm}?format=${format}`;
    const picture = (signal) => download(name, path, { body: configOf(call), signal });
    act(
      `Making ${name}`,
      format === "csv" ? (signal) => table(graph, call, name, signal) : picture,
    );
  };
}

/** The nodes with their own properties, and the results after them. */
async function table(graph, call, name, signal) {
  const own = Object.keys((await json(graphPath(graph), { signal })).nodeProperties);
  const results = ["cluster", RESULTS[call.algorithm]];
  const quoted = (name) => `\`${name.replace(/[`\\]/g, "\\$&")}\``;
  const columns = [
    "nodeId AS _id",
    ...own.map((name) => `n.${quoted(name)} AS ${quoted(name)}`),
    ...results.map((name) => `${name} AS ${unused(name, own, "_")}`),
  ];
  const query = `${gqlCall(call)} YIELD nodeId, ${results}
    MATCH (n WHERE n._id = nodeId) RETURN ${columns} ORDER BY nodeId`;
  await download(name, `${graphPath(graph)}/query`, {
    body: { query },
    accept: "text/csv",
    signal,
  });
}

async function write(graph, call, property, signal) {
  const { nodeProperties } = await json(graphPath(graph), { signal });
  const question = `The nodes already have a property named “${property}”. Replace its values?`;
  if (Object.hasOwn(nodeProperties, property) && !confirm(question)) return "Nothing was written.";
  const body = { ...configOf(call), db: { property } };
  const answer = await json(`${graphPath(graph)}/algo/${call.algorithm}/write`, { body, signal });
  return `Wrote “${property}” on ${counted(answer.nodesWritten, "node")}.`;
}
