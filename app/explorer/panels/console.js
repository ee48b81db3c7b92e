// The GQL console.

import { graphPath, json } from "../api.js";
import { $, counted, report, table } from "../dom.js";
import { watched } from "../progress.js";

const MOST_ROWS = 200;
const [form, query, output] = [$("#console"), $("#query"), $("#query-rows")];
const exact = (value) => (typeof value === "string" ? value : JSON.stringify(value)).slice(0, 2000);

/** `afterQuery` is called when a statement has run, as it may have changed the graph. */
export function resetConsole(graph, afterQuery) {
  query.value = "MATCH (n) RETURN n LIMIT 5";
  output.hidden = true;
  report($("#query-status"), () => "");
  form.onsubmit = (event) => {
    event.preventDefault();
    report($("#query-status"), () => run(graph, query.value, afterQuery));
  };
}

async function run(graph, statement, afterQuery) {
  output.hidden = true;
  const work = (signal) =>
    json(`${graphPath(graph)}/query`, { body: { query: statement }, signal });
  const { columns, rows, notices = [] } = await watched("Querying", graph, work);
  const shown = rows.slice(0, MOST_ROWS).map((row) => columns.map((name) => row[name] ?? null));
  output.replaceChildren(table(columns, shown, exact));
  output.hidden = !rows.length;
  await afterQuery(statement);
  const size = `${counted(rows.length, "row")}${rows.length > MOST_ROWS ? `; the first ${MOST_ROWS} are shown` : ""}.`;
  return [columns.length ? size : "Done.", ...notices.map(({ message }) => message)].join(" ");
}

query.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
};
$("#use-gql").onclick = () => {
  query.value = $("#gql").textContent;
  query.focus();
};
