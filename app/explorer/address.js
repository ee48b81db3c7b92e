// What is on screen, kept in the address so that it can be reloaded and shared.

/** The address of a graph, with or without a call: `{algorithm, distance, parameters}`. */
export function addressOf(graph, call) {
  return `#${new URLSearchParams({ graph, ...(call && { call: JSON.stringify(call) }) })}`;
}

export function readAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  let call = null;
  try {
    call = JSON.parse(parts.get("call"));
  } catch {
    // A link that was cut short still opens its graph.
  }
  return { graph: parts.get("graph"), call };
}
