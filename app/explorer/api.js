// The service's public API. A failure is an Error with the problem's words, status and field.

import { apiKey, askForKey } from "./key.js";

export const graphPath = (graph) => `v1/graphs/${encodeURIComponent(graph)}`;

/** The response to a request. A `body` that is not a form goes as JSON. */
export async function request(path, options = {}) {
  const { body, signal, accept = "*/*", method = body ? "POST" : "GET" } = options;
  const key = apiKey();
  const response = await fetch(path, {
    method,
    signal,
    body: body instanceof FormData ? body : JSON.stringify(body),
    headers: { Accept: accept, ...(key && { Authorization: `Bearer ${key}` }) },
  }).catch((error) => {
    throw signal?.aborted
      ? error
      : new Error("The server does not answer. Check that it is running, and try again.");
  });
  if (response.ok) return response;
  const { status } = response;
  const { detail, field } = await response.json().catch(() => ({}));
  if (status === 401 && (await askForKey())) return request(path, options);
  const isReadOnly = status === 403 && detail?.includes("read-only");
  const advice = isReadOnly ? " To give another, choose Key at the top." : "";
  const message = status === 401 ? "This server needs an API key. Reload to enter it." : detail;
  const error = new Error(`${message ?? `The server answered ${status}.`}${advice}`);
  throw Object.assign(error, { status, field });
}

export const json = async (path, options) => (await request(path, options)).json();

/** Like `json`, for values to show: an integer too long for a number keeps its digits. */
export async function exactJson(path, options) {
  const isLong = (value, source) => !Number.isSafeInteger(value) && /^-?\d+$/.test(source);
  return JSON.parse(await (await request(path, options)).text(), (_, value, context) =>
    isLong(value, context?.source) ? JSON.rawJSON(context.source) : value,
  );
}

/** A procedure's rows as columns by name, with its stats and notices. */
export async function columnsOf(graph, procedure, body, signal) {
  const path = `${graphPath(graph)}/algo/${procedure}/stream`;
  const accept = "application/vnd.apache.arrow.stream";
  const response = await request(path, { body, signal, accept });
  const [bytes, { stats }] = await Promise.all([
    response.arrayBuffer(),
    json(`v1/tasks/${response.headers.get("X-Task-Id")}`, { signal }),
  ]);
  const { names, children } = fl.tableFromIPC(bytes);
  const columns = children.map((column, place) => [names[place], valuesOf(column)]);
  return { ...Object.fromEntries(columns), stats };
}

/** Decoding each string alone would be most of a recolouring, so ASCII text is decoded whole. */
function valuesOf(column) {
  if (column.type.typeId !== fl.Type.Utf8 || column.nullCount) return column.toArray();
  const strings = [];
  for (const { values, offsets, length } of column.data) {
    const text = new TextDecoder().decode(values);
    if (text.length !== values.length) return column.toArray();
    for (let row = 0; row < length; row++) strings.push(text.slice(offsets[row], offsets[row + 1]));
  }
  return strings;
}

/** Save a response as a file. */
export async function download(name, path, options) {
  const href = URL.createObjectURL(await (await request(path, options)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
