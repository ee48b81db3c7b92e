"""HDBSCAN and DBSCAN on graphs, from the edge list on, beside one single-source Dijkstra.

No other engine clusters a large graph by shortest path, so the yardstick is scipy's search
from the best-connected node, on a weighted matrix that was built beforehand.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from benchmarks.harness import NO_TARGET, Cell, public_data, workers
from benchmarks.shapes import generator
from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.dbscan import dbscan
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.graphs.structural import structural_space
from densigraph.algorithms.models.dataset import Dataset
from densigraph.algorithms.models.hdbscan import HdbscanSettings, fit_hdbscan
from densigraph.algorithms.workers import Workers

Distance = Literal["hops", "weights", "structure"]
MIN_CLUSTER_SIZE = 50
MILLION = 10**6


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


class Data(NamedTuple):
    graph: Graph
    matrix: csr_array
    origin: int
    eps: float
    """The median core distance, so that at least half of the nodes are cores."""


@lru_cache(maxsize=1)
def _data(case: Case) -> Data:
    graph = case.shape(case.node_count)
    matrix = csr_array((graph.length, (graph.source, graph.target)), (graph.node_count,) * 2)
    core = graph.space(case.distance, Workers()).core_distances(case.min_samples, Workers())
    eps = float(np.median(core[np.isfinite(core)]))
    return Data(graph, matrix, int(np.bincount(graph.target).argmax()), eps)


def _hdbscan(case: Case, graph: Graph) -> Rows:
    space = graph.space(case.distance, workers())
    settings = HdbscanSettings(MIN_CLUSTER_SIZE, case.min_samples)
    return fit_hdbscan(Dataset(space), settings, workers()).labels


def _dbscan(case: Case, data: Data) -> Rows:
    space = data.graph.space(case.distance, workers())
    return dbscan(space, data.eps, case.min_samples + 1, workers())


def _is_the_forest_cut(case: Case, data: Data, labels: Rows, _: Mapping[str, Any]) -> bool:
    """DBSCAN and the forest link cores by different methods, so each checks the other."""
    forest = data.graph.space(case.distance, Workers()).forest(case.min_samples, Workers())
    kept, is_core = forest.weight <= data.eps, forest.core_distance <= data.eps
    links = coo_array((kept[kept], (forest.source[kept], forest.target[kept])), (len(labels),) * 2)
    part, label = connected_components(links, directed=False)[1][is_core], labels[is_core]
    pairs = np.unique(part.astype(np.int64) << 32 | label)
    return len(pairs) == len(np.unique(part)) == len(np.unique(label))


def _cases() -> Iterator[Case]:
    distances: tuple[Distance, ...] = ("hops", "weights", "structure")
    for distance in distances:
        yield Case(hubs, 100_000, distance)
        yield Case(hubs, MILLION, distance)
        yield Case(small_components, MILLION, distance)
        if public_data():
            yield Case(facebook, 22_470, distance)
    for distance in distances[:2]:
        for shape in (roads, grid, path, accounts_via_devices, places_via_roads):
            yield Case(shape, MILLION, distance)
        for min_samples in (5, 50, 200):
            yield Case(hubs, 100_000, distance, min_samples)
    if public_data():
        yield Case(california_roads, 21_048, "weights")


def _growth_cell(case: Case) -> Cell:
    return Cell(
        "graph growth",
        case.name,
        1 / 13,
        lambda: (case.shape(case.node_count), case.shape(case.node_count // 10)),
        lambda graphs: _hdbscan(case, graphs[0]),
        {"a tenth of the input": lambda graphs: _hdbscan(case, graphs[1])},
    )


def cells() -> Iterator[Cell]:
    peer = {"one Dijkstra": lambda data: dijkstra(data.matrix, directed=False, indices=data.origin)}
    targets = {Case(hubs, MILLION, "hops"): 1.0, Case(hubs, MILLION, "weights"): 1 / 4}
    for case in _cases():
        cell = partial(
            Cell,
            name=case.name,
            target=targets.get(case, NO_TARGET),
            data=partial(_data, case),
            peers=peer,
            quick=case in targets,
        )
        yield cell("graph HDBSCAN", ours=lambda data, case=case: _hdbscan(case, data.graph))
        agree = partial(_is_the_forest_cut, case)
        yield cell("graph DBSCAN", ours=partial(_dbscan, case), agree=agree)
    for shape in (hubs, roads, accounts_via_devices):
        yield _growth_cell(Case(shape, MILLION, "hops"))
        yield _growth_cell(Case(shape, MILLION, "weights"))
