"""Why a row is in its cluster, or why it is in none."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy

from densigraph.algorithms.arrays import NOISE, Floats, Mask, Rows
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.models.dataset import Dataset
from densigraph.algorithms.models.hdbscan import HdbscanModel
from densigraph.algorithms.models.predictor import Predictor
from densigraph.algorithms.points.metrics import METRICS
from densigraph.algorithms.space import Forest
from densigraph.algorithms.workers import Workers


class Link(NamedTuple):
    source: int
    target: int
    distance: float
    through: list[int]
    """In a graph, the nodes that a shortest path between the two crosses."""


class Explanation(NamedTuple):
    links: list[Link]
    """A chain from the row to `densest`. Noise has one link, to the nearest cluster; and
    `densest` itself has one, to its nearest fellow member."""
    cluster: int
    """The row's, or for noise the nearest; -1 if none is in reach."""
    densest: int | None
    """That cluster's row of least core distance, the smallest of equals."""
    missed_by: float | None
    """For noise, by how much its link to that cluster is too long."""


def explain(predictor: Predictor, row: int, workers: Workers) -> Explanation:
    """The links that tie a fitted row to its cluster. The cost is about linear in the fit.

    No chain between the same two rows has a shorter longest link, in mutual reachability. A border
    row is first linked to its nearest member. In an embedded graph the chain is a shortest path.

    >>> from densigraph.algorithms.models.dbscan import fit_dbscan
    >>> data = Dataset.of_points(np.array([[0.0], [1], [2], [9]]), "euclidean")
    >>> explain(Predictor(fit_dbscan(data, 1.0, 3, Workers())), 3, Workers())
    Explanation(links=[Link(source=3, target=1, distance=8.0, through=[])], cluster=0, densest=1, \
missed_by=7.0)
    """
    model, ruler = predictor.model, _Ruler(predictor, workers)
    label, members = int(model.labels[row]), predictor.members.rows
    if label != NOISE:
        members = members & (model.labels == label)
    start, distances = row, None
    if not members[row]:
        distances = ruler.to_all(row)
        if (nearest := _nearest(distances, members)) is None:
            return Explanation([], NOISE, None, None)
        start = nearest
    cluster = int(model.labels[start])
    members = members & (model.labels == cluster)
    forest = _forest(predictor, workers)
    densest = int(np.flatnonzero(members)[forest.core_distance[members].argmin()])

    if label == NOISE:
        assert distances is not None
        missed_by = _missed_by(predictor, row, distances, members, cluster)
        return Explanation([ruler.link(row, start)], cluster, densest, missed_by)
    if row == densest:
        others = model.labels == cluster
        others[row] = False
        fellow = _nearest(ruler.to_all(row), others)
        return Explanation([] if fellow is None else [ruler.link(row, fellow)], cluster, row, None)
    links = [] if start == row else [ruler.link(row, start)]
    if start != densest:
        links += _chain(ruler, forest, members, start, densest)
    return Explanation(links, cluster, densest, None)


class _Ruler:
    """Distances between the rows of a fit, and the paths behind them."""

    def __init__(self, predictor: Predictor, workers: Workers) -> None:
        data = self.data = predictor.model.data
        self._workers = workers
        self.paths: GraphSpace | None = data.space if isinstance(data.space, GraphSpace) else None
        if (graph := data.graph) and data.embedded:
            exact = predictor.search.kept("paths", lambda: Dataset.of_graph(graph, workers))
            assert isinstance(exact.space, GraphSpace)
            self.paths = exact.space

    def to_all(self, row: int) -> Floats:
        distances: Floats = self.data.space.distances(np.array([row], np.int32), self._workers)[0]
        return np.where(distances < self.data.apart, distances, np.inf)

    def to_some(self, row: int, rows: Rows) -> Floats:
        self._workers.checkpoint(0.0)
        if not self.data.coordinates:
            return self.to_all(row)[rows]
        values, name = self.data.coordinates
        points = METRICS[name].coordinates(values[np.append(rows, row)].astype(np.float64))
        offsets = points[:-1] - points[-1]
        terms = np.abs(offsets) if name == "manhattan" else np.square(offsets)
        return METRICS[name].distance(terms.cumsum(axis=1)[:, -1])  # summed in the search's order

    def link(self, source: int, target: int, within: float = np.inf) -> Link:
        self._workers.checkpoint(0.0)
        path = self.paths.path(source, target, self._workers, within) if self.paths else None
        through = path.crossed.tolist() if path else []
        if path and not self.data.embedded:
            return Link(source, target, path.length, through)
        return Link(source, target, float(self.to_some(source, np.array([target]))[0]), through)


def _forest(predictor: Predictor, workers: Workers) -> Forest:
    model = predictor.model
    if isinstance(model, HdbscanModel):
        return model.forest
    space, others = model.data.space, model.min_pts - 1
    return predictor.search.kept("forest", lambda: space.forest(others, workers))


def _nearest(distances: Floats, among: Mask) -> int | None:
    distances = np.where(among, distances, np.inf)
    return int(distances.argmin()) if distances.min() < np.inf else None


def _missed_by(
    predictor: Predictor, row: int, distances: Floats, members: Mask, cluster: int
) -> float | None:
    """The row's best link to the members, less the longest that would have made it one."""
    model = predictor.model
    if not isinstance(model, HdbscanModel):
        return float(distances[members].min()) - (model.eps or 0.0)
    core = model.forest.core_distance
    best = max(float(np.maximum(distances, core)[members].min()), float(core[row]))
    limit = min(float(model.tree.birth[model.clusters.groups[cluster]]), model.reach)
    return max(best - limit, 0.0) if best < np.inf else None


def _chain(ruler: _Ruler, forest: Forest, members: Mask, start: int, end: int) -> list[Link]:
    """The path in the forest, or a more direct one with no longer a link."""
    stops, longest = _forest_path(forest, members, start, end)
    core = forest.core_distance
    if not ruler.paths:
        direct, left = [start], stops[1:]
        while len(left):
            in_reach = ruler.to_some(direct[-1], left) <= longest
            farthest = int(np.flatnonzero(in_reach).max(initial=0))
            direct.append(int(left[farthest]))
            left = left[farthest + 1 :]
        return [ruler.link(*ends) for ends in pairwise(direct)]

    crossed = [node for node in ruler.link(start, end).through if node < len(members)]
    direct = [start, *(node for node in crossed if members[node]), end]
    links = [ruler.link(*ends) for ends in pairwise(direct)]
    if ruler.data.embedded or max(*(link.distance for link in links), *core[direct]) <= longest:
        return links
    return [ruler.link(*ends, longest) for ends in pairwise(stops.tolist())]


def _forest_path(forest: Forest, members: Mask, start: int, end: int) -> tuple[Rows, float]:
    """The rows from `start` to `end`, in the forest among `members`; and the top weight."""
    inside = np.flatnonzero(members[forest.source] & members[forest.target])
    rows = np.flatnonzero(members)
    source, target = (rows.searchsorted(ends[inside]) for ends in (forest.source, forest.target))
    tree = scipy.sparse.csr_array((np.ones(len(inside)), (source, target)), (len(rows), len(rows)))
    first, last = rows.searchsorted([start, end])
    onward = scipy.sparse.csgraph.breadth_first_order(tree, last, directed=False)[1]
    stops = [first]
    while stops[-1] != last:
        stops.append(onward[stops[-1]])
    on_path = np.zeros(len(rows), np.bool_)
    on_path[stops] = True
    longest = forest.weight[inside[on_path[source] & on_path[target]]].max()
    return rows[stops].astype(np.int32), float(longest)
