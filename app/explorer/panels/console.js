// The GQL console.

import { exactJson, graphPath } from "../api.js";
import { $, counted, say, table } from "../dom.js";
import { Latest } from "../latest.js";

const MOST_ROWS = 200;
const [form, query, output, status] = ["#console", "#query", "#query-rows", "#query-status"].map($);
const querying = new Latest("Querying");
const exact = (value) => (typeof value === "string" ? value : JSON.stringify(value)).slice(0, 2000);

/** `afterQuery` is called when a statement has run, as it may have changed the graph. */
export function resetConsole(graph, afterQuery) {
  query.value = "MATCH (n) RETURN n LIMIT 5";
  form.onsubmit = (event) => {
    event.preventDefault();
    if (querying.isRunning) return;
    closeConsole();
    const body = { query: query.value };
    querying.start(
      graph,
      (signal) => exactJson(`${graphPath(graph)}/query`, { body, signal }),
      (answer) => {
        show(answer);
        afterQuery();
      },
      (error) => say(status, error.message, "failure"),
    );
  };
}

export function closeConsole() {
  querying.stop();
  output.hidden = true;
  say(status, "");
}

function show({ columns, rows, notices = [] }) {
  const shown = rows.slice(0, MOST_ROWS).map((row) => columns.map((name) => row[name] ?? null));
  output.replaceChildren(table(columns, shown, exact));
  output.hidden = !rows.length;
  const part = rows.length > MOST_ROWS ? `; the first ${MOST_ROWS} are shown` : "";
  const size = columns.length ? `${counted(rows.length, "row")}${part}.` : "Done.";
  say(status, [size, ...notices.map(({ message }) => message)].join(" "));
}

query.onkeydown = (event) => {
  if (event.key === "Enter" && !event.repeat && (event.ctrlKey || event.metaKey))
    form.requestSubmit();
};
$("#use-gql").onclick = () => {
  query.value = $("#gql").textContent;
  query.focus();
};
