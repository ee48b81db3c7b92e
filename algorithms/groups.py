"""Groups of rows that are clustered alone, and *batches* in which many small ones share one fit.

A fit takes some hundreds of microseconds in Python however few its rows are. In a batch the
groups are out of each other's reach, so that one fit gives each of them exactly its own result.
A batch has its rows group by group, and `group` numbers them from 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import NOISE, Floats, Longs, Mask, Rows
from densigraph.algorithms.checks import check_eps
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.hierarchy.condensed_tree import CondensedTree, condense
from densigraph.algorithms.kernels.sorting import ascending
from densigraph.algorithms.models.cache import Cache
from densigraph.algorithms.models.dataset import Coordinates, Dataset
from densigraph.algorithms.points.directions import merge_parallel
from densigraph.algorithms.points.metrics import MetricName, as_points, metric_named
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.space import DensityGroups, Forest, Nearest
from densigraph.algorithms.transform import Transform, fit_transform
from densigraph.algorithms.weights import summable
from densigraph.algorithms.workers import Workers

_BATCH_COST = 1 << 15
"""A batch's *cost*: its rows, or its nodes and edges. So few stay in a core's cache."""
_GRAPH_BATCHES = 48
"""A graph's batches are up to four times larger, if that still leaves this many."""
_BATCH_NUMBERS = 1 << 18
"""The most coordinates in a batch."""
_LARGEST_GRAPH, _MOST_POINTS, _MOST_NUMBERS = 1 << 13, 1 << 11, 1 << 13
"""A larger group is quicker alone. In many dimensions, a batch loses the index's screen."""
_FOR_ALL_THREADS = 50_000
"""A fit that costs more than this is worth spreading over the threads by itself."""
_GAP = 2.0**400
"""From one group to the next. The square of `_BATCH_COST` such gaps is still a finite float."""
_WITHIN = 2.0**300
"""The greatest coordinate or eps in a batch."""


Outcome = TypeVar("Outcome")
Span = tuple[int, int]
"""The first group of one fit, and the one after its last."""


class Spans(NamedTuple):
    """The fits that cover all the groups, costliest first."""

    large: list[Span]
    """Those that take all the threads, in turn."""
    small: list[Span]
    """Those that take one thread each."""
    shares: list[float]
    """The share of the work that is done before each large one, and after the last."""


def spans_of(costs: Longs, dimensions: int, *, batched: bool) -> Spans:
    """A fit for each group, or if `batched`, for each run of small ones. A graph has 0 dimensions.

    >>> spans_of(np.array([100, 100, 1_000_000, 100]), 2, batched=True)[:2]
    ([(2, 3)], [(0, 2), (3, 4)])
    """
    largest = _LARGEST_GRAPH
    batch_cost = min(max(int(costs.sum()) // _GRAPH_BATCHES, _BATCH_COST), 4 * _BATCH_COST)
    if dimensions:
        largest = min(_MOST_POINTS, _MOST_NUMBERS // dimensions)
        batch_cost = min(_BATCH_COST, _BATCH_NUMBERS // dimensions + 1)
    is_alone = (costs > largest) | (not batched)
    batch = (np.cumsum(costs) - costs) // batch_cost
    begins = np.ones(len(costs) + 1, np.bool_)
    begins[1:-1] = is_alone[1:] | is_alone[:-1] | (batch[1:] != batch[:-1])
    starts = np.flatnonzero(begins)
    totals = np.add.reduceat(costs, starts[:-1])
    order = np.argsort(-totals, kind="stable")
    spans = list(zip(starts[order].tolist(), starts[order + 1].tolist(), strict=True))
    is_large = totals > max(_FOR_ALL_THREADS, batch_cost + largest if batched else 0)
    count = int(np.count_nonzero(is_large)) if len(spans) > 1 else 1
    shares = np.append(0, totals[order[:count]].cumsum()) / max(totals.sum(), 1)
    return Spans(spans[:count], spans[count:], shares.tolist())


def run_spans(
    fit: Callable[..., Outcome], data: object, job: object, spans: Spans, workers: Workers
) -> list[Outcome]:
    """`fit(data, job, workers, span)` for each span, in the order of the groups.

    The small ones go through `Workers.spread`, and so perhaps to other machines.
    """
    large, small, shares = spans
    outcomes = [
        fit(data, job, workers.phase("groups", start, end), span)
        for span, (start, end) in zip(large, pairwise(shares), strict=True)
    ]
    if small:
        stage = workers.phase("groups", shares[-1], 1.0)
        outcomes += stage.spread(fit, data, (job, workers.alone()), small)
    by_span = dict(zip(large + small, outcomes, strict=True))
    return [by_span[span] for span in sorted(by_span)]


def starts_of(group: NDArray[Any], count: int) -> Longs:
    """Where each group begins once the rows are sorted by group; then the count of rows."""
    return np.append(0, np.bincount(group, minlength=count).cumsum())


def order_by_group(group: NDArray[Any], count: int) -> Longs:
    """The rows group by group, each group's in their own order."""
    return np.argsort(group.astype(np.min_scalar_type(count)), kind="stable")  # radix, if narrow


def numbered_by_group(labels: NDArray[Any], group: Rows, count: int) -> tuple[Longs, Longs]:
    """A batch's labels with the clusters numbered group by group, and each group's count of them.

    >>> labels, counts = numbered_by_group(np.array([1, -1, 0, 0]), np.array([0, 0, 2, 2]), 3)
    >>> labels.tolist(), counts.tolist()
    ([0, -1, 1, 1], [1, 0, 1])
    """
    owner = np.empty(labels.max(initial=NOISE) + 2, np.int64)  # noise writes to the last entry
    owner[labels] = group
    number = np.full(len(owner), NOISE)
    number[order_by_group(owner[:-1], count)] = np.arange(len(owner) - 1)
    return number[labels], np.bincount(owner[:-1], minlength=count)


def transformed_by_group(points: Floats, group: Rows, names: Sequence[Transform]) -> Floats:
    """What `fit_transform` gives for each group, to the last bit. Equal sizes go in one call."""
    starts, result = starts_of(group, 0), np.empty(points.shape)
    sizes = np.diff(starts)
    for size in np.unique(sizes[sizes > 0]):
        rows = starts[:-1][sizes == size, None] + np.arange(size)
        stacked = points.take(rows, axis=0).astype(np.float64, copy=False)
        result[rows] = fit_transform(stacked.swapaxes(0, 1), names)[0].swapaxes(0, 1)
    return result


class BatchSpace(PointSpace):
    """Points whose groups are far apart along one more coordinate.

    Within a group that coordinate adds exactly 0 to a distance. What the searches find beyond
    a group is dropped. Coordinates so large that the gap might not do raise `InvalidInput`.
    """

    def __init__(
        self, points: Floats, metric: MetricName, weights: Floats | None, group: Rows
    ) -> None:
        places = metric_named(metric).coordinates(as_points(points))
        if max(places.max(initial=0), -places.min(initial=0)) > _WITHIN:
            raise InvalidInput("These coordinates are too large for a batch.")
        if metric == "cosine":
            for start, stop in pairwise(starts_of(group, 0)):
                merge_parallel(places[start:stop])
        super().__init__(np.column_stack([places, group * _GAP]), "euclidean", weights)
        self._metric_name, self._group = metric, group

    def forest(self, min_samples: int, workers: Workers) -> Forest:
        forest, group = super().forest(min_samples, workers), self._group
        weights = None if self.weights is None else summable(self.weights, min_samples + 1)
        has_cores = (np.bincount(group, weights) >= min_samples + 1)[group]
        kept = (group[forest.source] == group[forest.target]) & has_cores[forest.source]
        core = np.where(has_cores, forest.core_distance, np.inf)
        source, target, weight = forest.source[kept], forest.target[kept], forest.weight[kept]
        return Forest(source, target, weight, core, forest.node_weights)

    def dbscan(self, eps: float, min_pts: int, workers: Workers) -> DensityGroups:
        check_eps(eps)
        if self._metric.rdist_within(eps) > _WITHIN:
            raise InvalidInput("This eps is too large for a batch.")
        return super().dbscan(eps, min_pts, workers)

    def nearest(self, among: Mask, workers: Workers) -> Nearest:
        row, distance = super().nearest(among, workers)
        in_reach = (row >= 0) & (self._group[row] == self._group)
        return Nearest(np.where(in_reach, row, -1), np.where(in_reach, distance, np.inf))


@dataclass(frozen=True)
class Batch(Dataset):
    """Data for `fit_hdbscan` with a given size, and for `fit_dbscan` with a given eps.

    >>> from densigraph.algorithms.models.dbscan import fit_dbscan
    >>> points = Coordinates(np.array([[0.0], [1], [0], [5]]), "euclidean")
    >>> data = Batch.of_grouped_points(points, None, np.array([0, 0, 1, 1], np.int32))
    >>> fit_dbscan(data, 1.0, 2, Workers()).labels.tolist()
    [0, 0, -1, -1]
    """

    group: Rows = field(kw_only=True)

    @classmethod
    def of_grouped_points(cls, points: Coordinates, weights: Floats | None, group: Rows) -> "Batch":
        return cls(BatchSpace(*points, weights, group), points, group=group)

    @classmethod
    def of_grouped_graph(cls, data: Dataset, group: Rows) -> "Batch":
        """From a graph in which no path joins two groups."""
        return cls(data.space, graph=data.graph, group=group)

    def condensed_tree(
        self,
        forest: Forest,
        min_samples: int,
        min_cluster_size: int,
        workers: Workers,
        cache: Cache,
    ) -> CondensedTree:
        return condense(_with_floors(forest, self.group), min_cluster_size, workers)


def _with_floors(forest: Forest, group: Rows) -> Forest:
    """The forest with each distance of 0 raised to the `floor` of its own group's tree."""
    weight, core = forest.weight, forest.core_distance
    if weight.all() and (forest.node_weights is None or core.all()):
        return forest
    least, group_of_edge = np.full(group[-1] + 1, np.inf), group[forest.source]
    np.minimum.at(least, group_of_edge[weight > 0], weight[weight > 0])
    if forest.node_weights is not None:
        has_copies = (forest.node_weights >= 2) & (core > 0)
        np.minimum.at(least, group[has_copies], core[has_copies])
    floor = np.where(least < np.inf, least / 2, 1.0)
    weight = np.where(weight > 0, weight, floor[group_of_edge])
    order, core = ascending(weight), np.where(core > 0, core, floor[group])
    return Forest(
        forest.source[order], forest.target[order], weight[order], core, forest.node_weights
    )
