"""HDBSCAN and DBSCAN on stored graphs, by whole HTTP calls, beside one single-source Dijkstra.

No other engine clusters a large graph by shortest path, so the yardstick is scipy's search
from the best-connected node, on a weighted matrix that was built beforehand. Our calls find
nothing cached, so they start from the edge list, and end with each node's label.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from benchmarks.harness import NO_TARGET, Cell, public_data
from benchmarks.serving import Keys, add_a_loop, served, server, stored, stream
from benchmarks.shapes import generator
from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.graphs.structural import structural_space
from densigraph.algorithms.hierarchy.cut import components
from densigraph.algorithms.space import Forest
from densigraph.algorithms.workers import Workers

Distance = Literal["hops", "weights", "structure"]
MIN_CLUSTER_SIZE = 50
MILLION = 10**6
_DISTANCE_KEYS: dict[Distance, Keys] = {
    "hops": {},
    "weights": {"weight": "km"},
    "structure": {"metric": "structural"},
}
_PATHS: tuple[Distance, ...] = ("hops", "weights")
_LABELS = {"yield": ["nodeId", "cluster"]}


class Graph(NamedTuple):
    node_count: int
    source: Rows
    target: Rows
    length: Floats
    size: int
    """Nodes from here on are `via` nodes."""

    def space(self, distance: Distance, pool: Workers) -> GraphSpace:
        if distance == "structure":
            return structural_space(self.node_count, self.source, self.target, pool, size=self.size)
        length = self.length if distance == "weights" else None
        return GraphSpace(self.node_count, self.source, self.target, length, size=self.size)


def _shuffled(count: int, source: Longs, target: Longs, size: int | None = None) -> Graph:
    """Random lengths, and nodes and edges in random order: ids say nothing of nearness."""
    rng, size = generator(1), size or count
    row = np.append(rng.permutation(size), size + rng.permutation(count - size)).astype(np.int32)
    order = rng.permutation(len(source))
    length = rng.uniform(0.01, 1, len(source))
    return Graph(count, row[source[order]], row[target[order]], length, size)


def _skewed(rng: np.random.Generator, count: int, draws: int) -> Longs:
    """Numbers below `count`, of which the first few are drawn very often."""
    return (count * rng.random(draws) ** 3).astype(np.int64)


def hubs(count: int) -> Graph:
    """Five edges a node; of a million nodes, the largest has 50,000 of them."""
    rng = generator(2)
    return _shuffled(count, rng.integers(0, count, 5 * count), _skewed(rng, count, 5 * count))


def grid(count: int, kept: float = 1.0, clustered: float = 1.0) -> Graph:
    rng, side = generator(3), int(count**0.5)
    node = rng.permutation(count)[: side * side].reshape(side, side)
    ends = np.hstack(
        [[node[:, :-1].ravel(), node[:, 1:].ravel()], [node[:-1].ravel(), node[1:].ravel()]]
    )
    source, target = ends[:, rng.random(ends.shape[1]) < kept]
    return _shuffled(count, source, target, int(count * clustered))


def roads(count: int) -> Graph:
    """A grid with gaps and dead ends, and 2.5 roads at a junction."""
    return grid(count, kept=0.62)


def places_via_roads(count: int) -> Graph:
    """One junction in twenty is clustered."""
    return grid(count, kept=0.62, clustered=0.05)


def path(count: int) -> Graph:
    return _shuffled(count, np.arange(count - 1), np.arange(1, count))


def small_components(count: int) -> Graph:
    rng = generator(4)
    source = rng.integers(0, count, 3 * count)
    return _shuffled(count, source, source // 20 * 20 + rng.integers(0, 20, len(source)))


def accounts_via_devices(count: int) -> Graph:
    rng, size = generator(5), count * 6 // 10
    devices = size + _skewed(rng, count - size, 3 * count)
    return _shuffled(count, rng.integers(0, size, 3 * count), devices, size)


def facebook(count: int) -> Graph:
    file = f"{public_data()}/graphs/facebook_edges.csv"
    return _shuffled(count, *np.loadtxt(file, np.int64, delimiter=",", skiprows=1, unpack=True))


def california_roads(count: int) -> Graph:
    _, source, target, length = np.loadtxt(f"{public_data()}/graphs/cal.cedge", unpack=True)
    return Graph(count, source.astype(np.int32), target.astype(np.int32), length.copy(), count)


_WITH_VIA = (accounts_via_devices, places_via_roads)
_GROWING = (hubs, roads, accounts_via_devices)


class Case(NamedTuple):
    shape: Callable[[int], Graph]
    node_count: int
    distance: Distance
    min_samples: int = 10

    @property
    def name(self) -> str:
        count = f"{self.node_count // 1000}k".replace("000k", "M")
        shape = self.shape.__name__.replace("_", " ")
        return f"{shape} {count} by {self.distance}, minSamples {self.min_samples}"

    @property
    def keys(self) -> Keys:
        """Those that choose the distance."""
        via = {"via": "via"} if self.shape in _WITH_VIA else {}
        return via | _DISTANCE_KEYS[self.distance]


class Stored(NamedTuple):
    graph: Graph
    path: str
    matrix: csr_array
    origin: int


class Data(NamedTuple):
    stored: Stored
    eps: float
    """The median core distance, so that at least half of the nodes are cores."""
    forest: Forest


_on_server: dict[tuple[Callable[[int], Graph], int], Stored] = {}


def _stored(shape: Callable[[int], Graph], count: int) -> Stored:
    """The graph, which the server keeps until one of another shape is asked for."""
    for other in [key for key in _on_server if key[0] is not shape]:
        server().api.delete(_on_server.pop(other).path).raise_for_status()
    if (shape, count) not in _on_server:
        graph, ids = shape(count), np.arange(count)
        labels = pa.array([[], ["via"]]).take((ids >= graph.size).astype(np.int8))
        edges = {"_from": graph.source, "_to": graph.target, "km": graph.length}
        matrix = csr_array((graph.length, (graph.source, graph.target)), (count, count))
        origin = int(np.bincount(graph.target).argmax())
        where = stored({"_id": ids, "_labels": labels}, edges)
        _on_server[shape, count] = Stored(graph, where, matrix, origin)
    return _on_server[shape, count]


def _with_eps(case: Case) -> Data:
    given = _stored(case.shape, case.node_count)
    forest = given.graph.space(case.distance, Workers()).forest(case.min_samples, Workers())
    core = forest.core_distance
    return Data(given, float(np.median(core[np.isfinite(core)])), forest)


def _spoil_the_cache(*graphs: Stored) -> None:
    for given in graphs:
        add_a_loop(given.path, km=1.0)


def _dijkstra(given: Stored) -> None:
    dijkstra(given.matrix, directed=False, indices=given.origin)


def _hdbscan(case: Case, given: Stored) -> None:
    keys = {"minClusterSize": MIN_CLUSTER_SIZE, "minSamples": case.min_samples}
    stream("hdbscan", case.keys | keys | _LABELS, given.path)


def _dbscan(case: Case, data: Data) -> pa.Table:
    keys = {"eps": data.eps, "minPts": case.min_samples + 1}
    return stream("dbscan", case.keys | keys | _LABELS, data.stored.path)


def _is_the_forest_cut(data: Data, rows: pa.Table, _: Mapping[str, Any]) -> bool:
    """DBSCAN and the forest link cores by different methods, so each checks the other."""
    forest, labels = data.forest, np.empty(len(rows), np.int64)
    labels[np.asarray(rows["nodeId"].cast(pa.int64()))] = rows["cluster"]
    kept, is_core = forest.weight <= data.eps, forest.core_distance <= data.eps
    part = components(len(labels), forest.source[kept], forest.target[kept])[is_core]
    pairs = part.astype(np.int64) << 32 | labels[is_core]
    return len({len(pc.unique(values)) for values in (pairs, part, labels[is_core])}) == 1


def _cases() -> Iterator[Case]:
    """Those of one shape come together, so that each graph is stored once."""
    for distance in _DISTANCE_KEYS:
        yield Case(hubs, MILLION, distance)
    for distance in _PATHS:
        for min_samples in (10, 200):
            yield Case(hubs, 100_000, distance, min_samples)
    for shape in (roads, accounts_via_devices, places_via_roads):
        for distance in _PATHS:
            yield Case(shape, MILLION, distance)
    for shape in (grid, path, small_components):
        yield Case(shape, MILLION, "weights")
    if public_data():
        for distance in _DISTANCE_KEYS:
            yield Case(facebook, 22_470, distance)
        yield Case(california_roads, 21_048, "weights")


def _growth_cell(case: Case) -> Cell:
    return served(
        "graph growth",
        case.name,
        1 / 13,
        lambda: [_stored(case.shape, case.node_count // share) for share in (1, 10)],
        lambda graphs: _hdbscan(case, graphs[0]),
        {"a tenth of the input": lambda graphs: _hdbscan(case, graphs[1])},
        before=lambda graphs: _spoil_the_cache(*graphs),
    )


def cells() -> Iterator[Cell]:
    quick = {Case(hubs, MILLION, "hops"): 1.0, Case(hubs, MILLION, "weights"): 1 / 4}
    targets = quick | {Case(places_via_roads, MILLION, distance): 1 / 3 for distance in _PATHS}
    for case in _cases():
        cell = partial(
            served, name=case.name, target=targets.get(case, NO_TARGET), quick=case in quick
        )
        yield cell(
            "graph HDBSCAN",
            data=partial(_stored, case.shape, case.node_count),
            ours=partial(_hdbscan, case),
            peers={"one Dijkstra": _dijkstra},
            before=_spoil_the_cache,
        )
        yield cell(
            "graph DBSCAN",
            data=partial(_with_eps, case),
            ours=partial(_dbscan, case),
            peers={"one Dijkstra": lambda data: _dijkstra(data.stored)},
            before=lambda data: _spoil_the_cache(data.stored),
            agree=_is_the_forest_cut,
        )
        if case.shape in _GROWING and case.node_count == MILLION and case.distance in _PATHS:
            yield _growth_cell(case)
