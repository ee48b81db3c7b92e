// The page's one state, held in the address. All that is shown, copied, written or downloaded
// derives from it, and a control does nothing but update it.
//
//   graph     its name; without one, the first view is shown
//   call      {algorithm, distance, parameters}; the last two together are the API's config
//   subspace, cluster, node   what is singled out
//   text      the property that clusters' keywords come from; empty for none
//   model     the name to save the fit under

import { asCall } from "./calls.js";
import { EXAMPLES } from "./examples.js";

const AS_JSON = ["call", "subspace", "cluster"];
const AS_TEXT = ["node", "text", "model"];
/** Browsers limit how often the address may change, so during a drag it waits this long. */
const DRAG_MS = 300;

let state = stateOf(location.hash);
let listener, timer;

export const current = () => state;

/** `onState` hears of each change, with `{arrived}` after a link and `{dragged}` in a drag. */
export function watchState(onState) {
  listener = onState;
  listener({ arrived: true });
}

/** Change part of the state. Clusters' numbers belong to a call, so a new one forgets the choice. */
export function update(changes, { dragged = false } = {}) {
  const renumbers = "call" in changes || "subspace" in changes;
  state = { ...state, ...(renumbers && { cluster: null }), ...changes };
  clearTimeout(timer);
  const write = () => history.replaceState(null, "", addressOf(state));
  if (dragged) timer = setTimeout(write, DRAG_MS);
  else write();
  listener({ dragged });
}

/** Go to an address, even if the page is there already. */
export function go(address) {
  if (address !== (location.hash || "#")) history.pushState(null, "", address);
  arrive();
}

export function addressOf(state) {
  const parts = new URLSearchParams(state.graph ? { graph: state.graph } : {});
  for (const key of [...AS_JSON, ...AS_TEXT]) {
    if ((state[key] ?? null) === null) continue;
    parts.set(key, AS_JSON.includes(key) ? JSON.stringify(state[key]) : state[key]);
  }
  return `#${parts}`;
}

function stateOf(address) {
  const parts = new URLSearchParams(address.slice(1));
  const graph = parts.get("graph");
  if (!graph) return {};
  const [call, subspace, cluster] = AS_JSON.map((key) => parsed(parts.get(key)));
  return {
    graph,
    call: asCall(call ?? EXAMPLES.find(({ name }) => name === graph)?.call),
    subspace,
    cluster: Number.isInteger(cluster) ? cluster : null,
    ...Object.fromEntries(AS_TEXT.map((key) => [key, parts.get(key)])),
  };
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null; // a link that was cut short still opens its graph
  }
}

function arrive() {
  clearTimeout(timer);
  state = stateOf(location.hash);
  listener({ arrived: true });
}

addEventListener("hashchange", arrive);
addEventListener("click", (event) => {
  const link = event.target.closest?.("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
});
