// Storing an example or the user's files as a graph. Files always make a new one.

import { graphPath, json, request } from "./api.js";
import { generate } from "./examples.js";
import { watched } from "./progress.js";

/** What the readers skipped or assumed, by graph. */
export const readingNotices = new Map();

export const graphNames = async () => (await json("v1/graphs")).graphs.map(({ name }) => name);

export async function storeExample(example) {
  const path = graphPath(example.name);
  const exists = (await graphNames()).includes(example.name);
  const { nodeCount, edgeCount } = await json(path, { method: exists ? "GET" : "PUT" });
  const { nodes, edges } = generate(example);
  if (!nodeCount) await request(`${path}/nodes`, { body: nodes });
  if (!edgeCount && edges.length) await request(`${path}/edges`, { body: edges });
  return example.name;
}

/** Files that come together, such as one of nodes and one of edges, make one graph. */
export async function storeFiles(files, options) {
  const stem = files[0].name
    .split(".")[0]
    .match(/[\p{L}\p{N}_]+/gu)
    ?.join("-")
    .slice(0, 100);
  const name = unused(stem ?? "graph", await graphNames(), "-");
  return create(name, async (path, signal) => {
    const notices = [];
    for (const file of files) {
      const query = new URLSearchParams({ ...options, name: file.name, alone: files.length === 1 });
      notices.push(...(await json(`${path}/files?${query}`, { body: file, signal })).notices);
    }
    if (!(await json(path)).nodeCount) throw new Error(`${files[0].name} has no rows.`);
    readingNotices.set(name, notices);
  });
}

/** The stem, with a number after it if it is taken. */
export function unused(stem, taken, separator) {
  let name = stem;
  for (let number = 2; taken.includes(name); number++) name = `${stem}${separator}${number}`;
  return name;
}

async function create(name, fill) {
  const path = graphPath(name);
  const { status } = await request(path, { method: "PUT" });
  if (status !== 201) throw new Error(`Someone has just made a graph named ${name}. Try again.`);
  try {
    await watched(`Loading ${name}`, name, (signal) => fill(path, signal));
  } catch (error) {
    await request(path, { method: "DELETE" });
    throw error;
  }
  return name;
}
