// Seeded examples, each with a call that clusters it well.
// `make` gives the nodes, the edges, and for the card a sketch of [x, y, group] for each node.

const TURN = 2 * Math.PI;

export const EXAMPLES = [
  {
    name: "example-moons",
    title: "Two moons",
    blurb: "Curved shapes in noise. Drag the radius to see them form and fuse.",
    call: {
      algorithm: "dbscan",
      distance: { nodeProperty: ["x", "y"] },
      parameters: { eps: 0.1, minPts: 10 },
    },
    make({ uniform, normal }) {
      const moon = (side) => () => {
        const angle = uniform(0, TURN / 2);
        const [x, y] = [Math.cos(angle) - 0.5, Math.sin(angle) - 0.25];
        return [normal(side * x, 0.07), normal(side * y, 0.07)];
      };
      const stray = () => [uniform(-1.9, 1.9), uniform(-1.1, 1.1)];
      return points(["x", "y"], [900, moon(1)], [800, moon(-1)], [110, stray]);
    },
  },
  {
    name: "example-blobs",
    title: "Dense and sparse",
    blurb: "Five groups of unlike shape and density, with no radius to choose.",
    call: {
      algorithm: "hdbscan",
      distance: { nodeProperty: ["x", "y"] },
      parameters: { minClusterSize: 60, minSamples: 10 },
    },
    make({ uniform, normal }) {
      const blob = (x, y, wide, tall) => () => [normal(x, wide), normal(y, tall)];
      const arc = () => {
        const angle = uniform(-1.2, 1.5);
        return [normal(4.5 + 3.6 * Math.cos(angle), 0.22), normal(3.4 * Math.sin(angle), 0.22)];
      };
      return points(
        ["x", "y"],
        [900, blob(-5.5, 0.6, 1.1, 1.1)],
        [700, arc],
        [550, blob(-0.4, -2.7, 1.1, 0.4)],
        [380, blob(2.2, 1.2, 0.35, 0.35)],
        [300, blob(4.2, 0.2, 0.3, 0.3)],
        [260, () => [uniform(-9.5, 9.5), uniform(-4.5, 4.5)]],
      );
    },
  },
  {
    name: "example-communities",
    title: "Communities",
    blurb: "A network of six circles, found by the friends that people share.",
    call: {
      algorithm: "hdbscan",
      distance: { metric: "structural" },
      parameters: { minClusterSize: 10, minSamples: 3 },
    },
    make({ uniform, normal }) {
      const sketch = [56, 48, 42, 36, 30, 24, 14].flatMap((size, circle) =>
        d3.range(size).map(() => {
          const [x, y] = [2.2 * Math.cos(circle * 1.05), 0.9 * Math.sin(circle * 1.05)];
          return circle < 6
            ? [normal(x, 0.24), normal(y, 0.2), circle]
            : [normal(0, 1), normal(0, 0.3), -1];
        }),
      );
      const chance = (a, b) => (Math.min(a, b) < 0 ? 0.012 : a === b ? 0.22 + 0.04 * a : 0.003);
      const rows = d3.range(sketch.length);
      const links = d3
        .cross(rows, rows)
        .filter(([a, b]) => a < b && uniform(0, 1) < chance(sketch[a][2], sketch[b][2]));
      return network(
        rows.map((row) => `p${row}`),
        sketch,
        links,
      );
    },
  },
  {
    name: "example-small",
    title: "Fifteen users",
    blurb: "A graph small enough to follow by eye.",
    call: {
      algorithm: "hdbscan",
      distance: { metric: "structural" },
      parameters: { minClusterSize: 3, minSamples: 2 },
    },
    make() {
      const ids = [..."ABCDEFGHIJKLMNO"];
      const xs = [-2, -3, -4.4, -4.4, -3, 1, 1.4, 2.8, 3.6, 2.8, -0.6, 0.6, -0.8, 0.8, 2.2];
      const ys = [1, 2.2, 1.7, 0.3, -0.3, 1.2, 2.4, 2.3, 1.2, 0.3, 0, -2, -1.4, -0.9, -1.2];
      const links = "AB AC AF AK BC CD DA DE EA FG FJ GH HF IF IH JI KF KN LM LN MK MN ON"
        .split(" ")
        .map((ends) => [...ends].map((id) => ids.indexOf(id)));
      return network(
        ids,
        ids.map((_, row) => [xs[row], ys[row], Math.floor(row / 5)]),
        links,
      );
    },
  },
  {
    name: "example-pickups",
    title: "Taxi pickups",
    blurb: "Made-up hotspots by latitude and longitude, with a radius in metres.",
    call: {
      algorithm: "dbscan",
      distance: { metric: "haversine", latitude: "latitude", longitude: "longitude" },
      parameters: { eps: 130, minPts: 15 },
    },
    make({ uniform, normal }) {
      const spot = (east, north, wide, tall) => () => [
        normal(2.35 + east / 100, wide / 1000),
        normal(48.86 + north / 100, tall / 1000),
      ];
      return points(
        ["longitude", "latitude"],
        [1000, spot(-0.5, 0, 4, 2.2)],
        [700, spot(-4.6, 1, 5, 0.9)],
        [500, spot(3.8, -1.1, 2.6, 1.7)],
        [400, spot(2.2, 1.3, 2.4, 1.3)],
        [300, spot(-3.8, -1.2, 2, 1.3)],
        [200, spot(5.6, 0.8, 1.5, 1)],
        [900, () => [uniform(2.28, 2.42), uniform(48.84, 48.88)]],
      );
    },
  },
  {
    name: "example-sensors",
    title: "Hidden subspaces",
    blurb: "Each group of readings agrees in just two of five columns.",
    call: {
      algorithm: "subclu",
      distance: { nodeProperty: ["heat", "load", "speed", "wear", "flow"] },
      parameters: { eps: 3, minPts: 60 },
    },
    make({ uniform, normal }) {
      const names = this.call.distance.nodeProperty;
      const tight = (at) => () =>
        names.map((name) => (name in at ? normal(at[name], 2.2) : uniform(0, 100)));
      const made = points(
        names,
        [220, tight({ heat: 25, load: 70 })],
        [200, tight({ heat: 70, load: 30 })],
        [180, tight({ speed: 40, wear: 60 })],
        [160, tight({ speed: 75, flow: 20 })],
        [60, tight({})],
      );
      return {
        ...made,
        sketch: made.sketch.map(([x, y, group]) => [x, y, group < 2 ? group : -1]),
      };
    },
  },
];

export function generate(example) {
  const source = d3.randomLcg(0.42);
  const standard = d3.randomNormal.source(source)();
  return example.make({
    uniform: (low, high) => low + (high - low) * source(),
    normal: (mean, deviation) => mean + deviation * standard(),
  });
}

/** Each group is a count and a way to draw one point. The last is the noise. */
function points(names, ...groups) {
  const drawn = groups.flatMap(([count, draw], group) =>
    d3.range(count).map(() => [draw(), group < groups.length - 1 ? group : -1]),
  );
  const nodes = drawn.map(([values], row) => ({
    _id: `n${row}`,
    ...Object.fromEntries(names.map((name, place) => [name, +values[place].toFixed(5)])),
  }));
  return { nodes, edges: [], links: [], sketch: drawn.map(([[x, y], group]) => [x, y, group]) };
}

function network(ids, sketch, links) {
  const nodes = ids.map((_id) => ({ _id, _labels: ["user"] }));
  const edges = links.map(([a, b]) => ({ _from: ids[a], _to: ids[b], _label: "connect" }));
  return { nodes, edges, links, sketch };
}
