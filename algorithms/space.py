"""What the algorithms ask of a set of nodes with distances, whether points or a graph.

A node is its row, from 0. Every tie goes to the smallest row, so a caller that gives its
nodes in the order of their ids gets one answer whatever order they arrived in.
"""

from typing import NamedTuple, Protocol

import numpy as np

from densigraph.algorithms.arrays import NOISE, Floats, Mask, Rows
from densigraph.algorithms.workers import Workers


class Layout(NamedTuple):
    """A forest's ends by *position*: an order of the rows in which most edges are short."""

    source: Rows
    target: Rows
    row: Rows
    """For each position."""


class Forest(NamedTuple):
    """A minimum spanning forest under mutual reachability, lightest edge first."""

    source: Rows
    target: Rows
    weight: Floats
    core_distance: Floats
    """For each row. Infinite where too few nodes can be reached; such a row has no edge."""
    node_weights: Floats | None = None
    """The `weights` of its space."""
    layout: Layout | None = None
    """It lets threads share the condensing of a large forest."""

    @classmethod
    def without_cores(cls, size: int, node_weights: Floats | None) -> "Forest":
        """The forest of a space that has too few nodes for any core."""
        no_rows = np.empty(0, np.int32)
        return cls(no_rows, no_rows, np.empty(0), np.full(size, np.inf), node_weights)

    @property
    def nbytes(self) -> int:
        """The memory that it holds beside its space's."""
        parts = self.source, self.target, self.weight, self.core_distance
        layout_bytes = self.layout.source.nbytes + self.layout.target.nbytes if self.layout else 0
        return sum(part.nbytes for part in parts) + layout_bytes


class DensityGroups(NamedTuple):
    """DBSCAN's clusters, before they are numbered."""

    group: Rows
    """For each row, a number below the row count that its cluster shares, or -1 for noise."""
    is_core: Mask

    @classmethod
    def all_noise(cls, size: int) -> "DensityGroups":
        """The answer of a space that has too few nodes for any core."""
        return cls(np.full(size, NOISE, np.int32), np.zeros(size, np.bool_))


class Nearest(NamedTuple):
    """For each row, the nearest of some chosen rows: -1 at infinity where none is in reach."""

    row: Rows
    distance: Floats


class Space(Protocol):
    """Whole-array questions about distances, each answered exactly.

    Wherever a question counts rows, it adds up their `weights` if there are any.
    """

    @property
    def size(self) -> int:
        """The number of rows."""

    @property
    def weights(self) -> Floats | None:
        """How many nodes each row counts as (see `weights.py`), or None where each is one."""

    @property
    def nbytes(self) -> int:
        """The memory that the space holds between calls."""

    def core_distances(self, min_samples: int, workers: Workers) -> Floats:
        """Each row's distance to its `min_samples`-th nearest other row; 0 for 0 samples.

        That is the least radius that holds `min_samples` + 1 rows, or that much weight, with
        the row itself. It is infinite where there is no such radius.
        """

    def joining_distances(self, min_samples: int, workers: Workers) -> Floats:
        """The least eps at which each row is a core or a border, for minPts `min_samples` + 1."""

    def forest(self, min_samples: int, workers: Workers) -> Forest:
        """The minimum spanning forest under max(distance, both core distances)."""

    def dbscan(self, eps: float, min_pts: int, workers: Workers) -> DensityGroups:
        """Cores (`min_pts` rows within `eps`, themselves included), their links and borders."""

    def nearest(self, among: Mask, workers: Workers) -> Nearest:
        """Each row's nearest row of `among`. A row of `among` is its own nearest."""

    def distances(self, sources: Rows, workers: Workers) -> Floats:
        """The `len(sources)` x `size` distances. The caller keeps `sources` short."""
