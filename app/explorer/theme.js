// The colours and sizes that the server's pictures use too.

export const theme = await (await fetch("explorer/theme.json")).json();

export const colourOf = (cluster) =>
  cluster < 0 ? theme.noise : theme.clusters[cluster % theme.clusters.length];

/** A dot's radius in pixels, among so many nodes. */
export const radiusFor = d3.scaleLog(theme.radius.nodes, theme.radius.pixels).clamp(true);
