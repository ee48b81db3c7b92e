// Storing files, or an example, as a new graph. The server does it whole or not at all.

import { graphPath, json } from "./api.js";
import { generate } from "./examples.js";

/** What the readers skipped or assumed, by graph. */
export const readingNotices = new Map();

export const listGraphs = async (signal) => (await json("v1/graphs", { signal })).graphs;

/** `options` has an object for each of the files. */
function formOf(files, options) {
  const form = new FormData();
  if (options) form.append("options", JSON.stringify(options));
  for (const file of files) form.append("files", file);
  return form;
}

export const previewFiles = (files, options, signal) =>
  json("v1/preview", { body: formOf(files, options), signal });

export async function storeFiles(name, files, options, signal) {
  const { notices } = await json(`${graphPath(name)}/load`, {
    body: formOf(files, options),
    signal,
  });
  readingNotices.set(name, notices);
}

/** Store an example, unless it is there already. */
export async function storeExample(example, signal) {
  if ((await listGraphs(signal)).some(({ name }) => name === example.name)) return;
  const { nodes, edges } = generate(example);
  const files = Object.entries({ nodes, edges })
    .filter(([, rows]) => rows.length)
    .map(([name, rows]) => new File([JSON.stringify(rows)], `${name}.json`));
  try {
    await storeFiles(example.name, files, null, signal);
  } catch (error) {
    if (error.status !== 409) throw error;
  }
}

/** A graph's name from a file's: `2024.01.15 sales.csv` gives `2024-01-15-sales`. */
export function nameFor(fileName) {
  const stem = fileName.replace(/\.(gz|zip)$/i, "").replace(/\.\p{L}[\p{L}\p{N}]*$/u, "");
  return (
    stem
      .normalize()
      .match(/[\p{L}\p{N}_]+/gu)
      ?.join("-")
      .slice(0, 100) ?? "graph"
  );
}

/** The stem, with a number after it if it is taken. */
export function unused(stem, taken, separator) {
  let name = stem;
  for (let number = 2; taken.includes(name); number++) name = `${stem}${separator}${number}`;
  return name;
}
