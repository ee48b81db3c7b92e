// The outlines of clusters of places, which follow the dots once a slider has come to rest.

import { Latest } from "../latest.js";
import { examined } from "../scene.js";
import { mark } from "./scatter.js";

const SETTLE_MS = 200;
const MOST_OUTLINES = 300;
const outlining = new Latest();
let timer;

export function showOutlines(scene) {
  clearOutlines();
  if (scene.layout.stats.kind !== "places" || !scene.result.stats.clusterCount) return;
  const work = (signal) => examined(scene, "outline", { limit: MOST_OUTLINES }, signal);
  const isPast180 = scene.layout.extents[0][1] > 180;
  const show = ({ rows }) => {
    const outline = ({ cluster, geometry }) => ({
      cluster,
      rings: ringsOf(geometry ?? "", isPast180),
    });
    mark({ outlines: rows.map(outline) });
  };
  timer = setTimeout(() => outlining.start(scene.graph.name, work, show), SETTLE_MS);
}

export function clearOutlines() {
  clearTimeout(timer);
  outlining.stop();
}

/** The rings of a polygon in WKT. The layout may count western longitudes on from 180. */
function ringsOf(wkt, isPast180) {
  return [...wkt.matchAll(/\(([^()]+)\)/g)].map(([, ring]) =>
    ring.split(",").map((point) => {
      const [longitude, latitude] = point.trim().split(" ").map(Number);
      return [isPast180 && longitude < 0 ? longitude + 360 : longitude, latitude];
    }),
  );
}
