"""Supplied distances as a `Space`. Every question reads all of them, a block of rows at a time."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numpy as np
import scipy

from densigraph.algorithms.arrays import NOISE, Floats, Mask, Rows
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.hierarchy.cut import components
from densigraph.algorithms.precomputed.blocks import Block, block_of, lightest_links
from densigraph.algorithms.space import DensityGroups, Forest, Nearest
from densigraph.algorithms.weights import checked_weights, summable
from densigraph.algorithms.workers import Workers

Outcome = TypeVar("Outcome")

_BLOCK_ENTRIES = 1 << 20
_KEPT_ENTRIES = 1 << 27
"""A forest takes several passes. Up to this many distances, they are computed only once."""


class PrecomputedSpace:
    """Rows whose distances are given, and are taken to be symmetric.

    `rows` is the square matrix itself, dense or CSR, with zeros on its diagonal. With `distances`,
    `rows` holds features instead, and `distances(some_rows)` is their part of the dense matrix.
    The forest divides distances, but not core distances, by `alpha`.
    """

    def __init__(
        self,
        rows: Any,
        distances: Callable[[Any], Floats] | None = None,
        *,
        alpha: float = 1.0,
        weights: Floats | None = None,
    ) -> None:
        self._rows, self._distances, self._alpha = rows, distances, alpha
        self.size: int = rows.shape[0]
        self.weights = checked_weights(weights, self.size)
        self.nbytes = 0  # the rows are the caller's
        is_sparse = scipy.sparse.issparse(rows) and distances is None
        self._width = int(np.diff(rows.indptr).max(initial=1)) if is_sparse else self.size

    def core_distances(self, min_samples: int, workers: Workers) -> Floats:
        return self._core_distances(min_samples, self._block, workers)

    def joining_distances(self, min_samples: int, workers: Workers) -> Floats:
        core = self.core_distances(min_samples, workers.phase("core distances", 0, 0.5))

        def least(start: int, stop: int) -> Any:
            block = self._block(start, stop)
            return np.maximum(block.distance, core[block.column]).min(axis=1)

        return np.concatenate(self._each_block(least, workers.phase("borders", 0.5, 1)))

    def forest(self, min_samples: int, workers: Workers) -> Forest:
        block = cache(self._block) if self.size * self._width <= _KEPT_ENTRIES else self._block
        core = self._core_distances(min_samples, block, workers.phase("core distances", 0, 0.3))
        stage = workers.phase("spanning tree", 0.3, 1)
        source, target, weight = self._span(block, core, 1 / self._alpha, stage)
        return Forest(source, target, weight, core, self.weights)

    def dbscan(self, eps: float, min_pts: int, workers: Workers) -> DensityGroups:
        weights = np.ones(self.size) if self.weights is None else summable(self.weights, min_pts)

        def weigh(start: int, stop: int) -> Any:
            block = self._block(start, stop)
            return np.where(block.distance <= eps, weights[block.column], 0.0).sum(axis=1)

        is_core = np.concatenate(self._each_block(weigh, workers.phase("cores", 0, 0.5))) >= min_pts
        group, nearest = np.arange(self.size, dtype=np.int32), np.empty(self.size, np.int32)

        def link(start: int, stop: int) -> None:
            nonlocal group
            block = self._block(start, stop)
            core, distance = block.nearest(is_core)
            nearest[start:stop] = np.where(distance <= eps, core, -1)
            near = (block.distance <= eps) & is_core[block.column] & is_core[start:stop, None]
            near &= group[block.column] != group[start:stop, None]
            others = np.broadcast_to(block.column, near.shape)[near]
            if len(others):
                own = start + near.nonzero()[0]
                group = components(self.size, group[own], group[others])[group]

        self._each_block(link, workers.alone())  # each block reads the groups of those before it
        return DensityGroups(np.where(nearest < 0, np.int32(NOISE), group[nearest]), is_core)

    def nearest(self, among: Mask, workers: Workers) -> Nearest:
        parts = self._each_block(lambda *span: self._block(*span).nearest(among), workers)
        row, distance = map(np.concatenate, zip(*parts, strict=True))
        row[among] = np.flatnonzero(among)
        return Nearest(row, distance)

    def distances(self, sources: Rows, workers: Workers) -> Floats:
        block = self._block_of(self._rows[sources])
        table = np.full((len(sources), self.size), np.inf)
        np.minimum.at(table, (np.arange(len(sources))[:, None], block.column), block.distance)
        return table

    def neighbours(self, queries: Any, count: int, workers: Workers) -> tuple[Rows, Floats]:
        """The `count` nearest rows to each new one, which is given as the fitted ones were."""
        rows = np.full((queries.shape[0], count), -1, np.int32)
        distances = np.full(rows.shape, np.inf)

        def fill(start: int, stop: int) -> None:
            column, distance = self._block_of(queries[start:stop]).sorted()
            listed = min(count, distance.shape[1])
            rows[start:stop, :listed] = column[:, :listed]
            distances[start:stop, :listed] = distance[:, :listed]

        self._each_block(fill, workers, len(rows))
        return np.where(distances < np.inf, rows, np.int32(-1)), distances

    def nearest_to(self, queries: Any, among: Mask, workers: Workers) -> Nearest:
        """Each new row's nearest row of `among`."""

        def find(start: int, stop: int) -> Nearest:
            return self._block_of(queries[start:stop]).nearest(among)

        parts = self._each_block(find, workers, queries.shape[0])
        return Nearest._make(map(np.concatenate, zip(*parts, strict=True)))

    def _core_distances(
        self, min_samples: int, block_at: Callable[[int, int], Block], workers: Workers
    ) -> Floats:
        weights = None if self.weights is None else summable(self.weights, min_samples + 1)

        def kth(start: int, stop: int) -> Any:
            block = block_at(start, stop)
            if weights is not None:
                column, distance = block.sorted()
                enough = weights[column].cumsum(axis=1) >= min_samples + 1
                return np.where(enough, distance, np.inf).min(axis=1)
            if min_samples >= block.distance.shape[1]:
                return np.full(stop - start, np.inf)
            return np.partition(block.distance, min_samples, axis=1)[:, min_samples].copy()

        return np.concatenate(self._each_block(kth, workers))

    def _span(
        self, block_at: Callable[[int, int], Block], core: Floats, scale: float, workers: Workers
    ) -> tuple[Rows, Rows, Floats]:
        """Borůvka's method: each round links every component by its lightest link to another."""
        component = np.arange(self.size, dtype=np.int32)
        links = Nearest(np.empty(self.size, np.int32), np.empty(self.size))
        edges = np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0)

        def search(start: int, stop: int) -> None:
            lightest_links(block_at(start, stop), start, scale, core, component, links)

        while len(edges[0]) < self.size - 1:
            self._each_block(search, workers)
            rows = np.argsort(links.distance, kind="stable").astype(np.int32)
            rows = rows[np.unique(component[rows], return_index=True)[1]]
            rows = rows[links.row[rows] >= 0]
            if not len(rows):
                break
            source = np.concatenate([edges[0], rows])
            target = np.concatenate([edges[1], links.row[rows]])
            weight = np.concatenate([edges[2], links.distance[rows]])
            edges = _kruskal(self.size, source, target, weight)
            component = components(self.size, edges[0], edges[1])
        return edges

    def _each_block(
        self, function: Callable[[int, int], Outcome], workers: Workers, count: int | None = None
    ) -> list[Outcome]:
        rows_at_once = max(_BLOCK_ENTRIES // self._width, 1)
        return workers.over(self.size if count is None else count, rows_at_once, function)

    def _block(self, start: int, stop: int) -> Block:
        block = self._block_of(self._rows[start:stop])
        if self._distances:  # rounding may leave a row a little way from itself
            np.fill_diagonal(block.distance[:, start:], 0.0)
        return block

    def _block_of(self, rows: Any) -> Block:
        if not self._distances:
            return block_of(rows)
        distances = self._distances(rows)
        if not distances.min() >= 0:
            raise InvalidInput("The metric gave a negative distance, or one that is not a number.")
        return block_of(distances)


def _kruskal(size: int, source: Rows, target: Rows, weight: Floats) -> tuple[Rows, Rows, Floats]:
    """The minimum spanning forest of distinct edges, lightest first.

    scipy takes a weight of 0 for no edge, so it is given the weights' ranks from 1.
    """
    order = np.argsort(weight, kind="stable")
    ranked = np.arange(1.0, len(order) + 1), (source[order], target[order])
    forest = scipy.sparse.csgraph.minimum_spanning_tree(
        scipy.sparse.coo_array(ranked, (size, size))
    )
    kept = order[np.sort(forest.data).astype(np.int64) - 1]
    return source[kept], target[kept], weight[kept]
