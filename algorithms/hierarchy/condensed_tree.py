"""The condensed tree (Campello, Moulavi and Sander, 2013), in one pass up the forest's edges.

Unlike the paper's binary tree, it removes all edges of one weight together. So a cluster may
split many ways, and the tree is the same for every minimum spanning forest.

That pass is in `growth.py`. Where the forest has a layout, `contraction.py` first takes most edges
out of it, on every thread. Where it has none, `tiers.py` does so for wide runs of equal weight.

With node weights a size is a total weight. The copies of a row would be joined at its core
distance, so a row that is heavy enough to be a cluster by itself gets a loop of that weight.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Mask, Rows
from densigraph.algorithms.checks import check_count
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.hierarchy.attaching import Branches, attach
from densigraph.algorithms.hierarchy.contraction import contract
from densigraph.algorithms.hierarchy.growth import (
    Groups,
    Homes,
    find_exits,
    finish,
    grow,
    no_clusters,
)
from densigraph.algorithms.hierarchy.tiers import grow_by_tiers
from densigraph.algorithms.kernels.buckets import Edges, page_in
from densigraph.algorithms.space import Forest, Layout
from densigraph.algorithms.weights import MOST_WEIGHT, summable
from densigraph.algorithms.workers import Workers

_CHUNK = 1 << 15
_NO_ROWS = np.empty(0, np.int32)
_LEAST_DISTANCE = 1e-290
"""Below this, a sum of λ could overflow."""
_SIZE_PLACES = 6
"""Sizes are rounded to these decimal places, which undoes the rounding up of weights."""


class CondensedTree(NamedTuple):
    """The candidate clusters, each before its parent, and where each row leaves them."""

    parent: Rows
    """For each cluster; -1 for a root, which is a connected component."""
    size: NDArray[Any]
    """Its rows at birth: a count, or with node weights their total as a float."""
    birth: Floats
    """The distance at which it parts from its parent; infinite for a root."""
    death: Floats
    """The distance at which it splits or dissolves."""
    stability: Floats
    splits: Mask
    home: Rows
    """For each row, the last cluster that holds it; -1 in a component too small to be one."""
    exit_edge: Rows
    """For each row with a home, the place in `level` of the distance at which it leaves."""
    level: Floats
    """The weights of the forest's edges, and among them those of heavy rows' loops."""
    floor: float
    """The distance that stands in for zero."""

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self if isinstance(part, np.ndarray))

    def density(self, distance: Floats) -> Floats:
        """λ at each distance."""
        return 1 / np.maximum(distance, self.floor)


def condense(
    forest: Forest, min_cluster_size: int, workers: Workers | None = None
) -> CondensedTree:
    """The tree of the components with at least `min_cluster_size` rows, or that much weight.

    As the distance falls, a cluster splits where it breaks into two or more parts of that size.
    Smaller parts just leave it. Edges of equal weight go at once. The cost is linear.

    >>> rows = np.array([0, 2, 1], np.int32)
    >>> tree = condense(Forest(rows, rows + 1, np.array([1.0, 1.0, 4.0]), np.zeros(4)), 2)
    >>> tree.parent.tolist(), tree.size.tolist(), tree.birth.tolist()
    ([2, 2, -1], [2, 2, 4], [4.0, 4.0, inf])
    """
    check_count(min_cluster_size, 2, "min_cluster_size")
    workers, size, floor = workers or Workers(), len(forest.core_distance), _floor(forest)
    source, target, row = forest.layout or Layout(forest.source, forest.target, _NO_ROWS)
    edges = Edges(source, target, forest.weight)
    if forest.node_weights is None:
        least = int(min(min_cluster_size, size + 2))
        weights, most_leaves = np.empty(0), size // least
    else:
        least = int(min(min_cluster_size, 2 * MOST_WEIGHT))
        in_order = row if forest.layout else slice(None)
        weights = summable(forest.node_weights[in_order], least)
        edges = _with_loops(edges, forest.core_distance[in_order], weights >= least)
        most_leaves = min(size, int(weights.sum() / least) + 1)
    room, blocks = 2 * most_leaves, None  # a tree has fewer other clusters than leaves
    if size + 2 + room > np.iinfo(np.int32).max:  # `Groups.link` numbers the clusters after rows
        raise InvalidInput(
            f"{size:,} rows are too many for a hierarchy with clusters as small as "
            f"{min_cluster_size:,}. Give a larger minimum cluster size, or fewer rows."
        )
    groups = Groups(np.empty(size, np.int32), size + 2, np.empty(size, np.int32), weights)
    workers.over(size, _CHUNK, lambda start, stop: groups.link[start:stop].fill(-1))

    if forest.layout and len(edges.weight):
        skeleton, blocks = contract(edges, least, groups, workers)
        growth = no_clusters(min(room, len(skeleton.rank)))
        count = grow(skeleton, least, floor, groups, growth, 0)
    else:
        growth = no_clusters(room)
        count = grow_by_tiers(edges, least, floor, groups, growth, workers)

    homes = Homes(np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count, np.int32))
    kept = np.empty(count, np.int64)
    kept = kept[: finish(growth, homes, kept)]
    parent, sizes, stability = homes.late[kept], growth.size[kept], growth.stability[kept]
    birth = np.where(parent < 0, np.inf, edges.weight.take(growth.tier[kept]))
    death = edges.weight.take(growth.begun[kept])
    if blocks:
        branches = Branches(parent, birth, death, floor, kept, homes.usual)
        gained_size, gained_stability = attach(blocks, branches, groups, workers)
        sizes, stability = sizes + gained_size, stability + gained_stability
    home, exit_edge = np.empty(size, np.int32), np.empty(size, np.int32)
    page_in((home, exit_edge), workers)
    workers.over(size, _CHUNK, find_exits, groups, homes, row, home, exit_edge)
    return CondensedTree(
        parent=parent,
        size=sizes.astype(np.int32) if forest.node_weights is None else sizes.round(_SIZE_PLACES),
        birth=birth,
        death=death,
        stability=stability,
        splits=growth.splits[kept],
        home=home,
        exit_edge=exit_edge,
        level=edges.weight,
        floor=floor,
    )


def _floor(forest: Forest) -> float:
    """Half of the least distance over 0 at which anything is joined, be it a row's own copies."""
    first = np.searchsorted(forest.weight, 0.0, "right")
    least = float(forest.weight[first]) if first < len(forest.weight) else np.inf
    if forest.node_weights is not None:
        has_copies = (forest.node_weights >= 2) & (forest.core_distance > 0)
        least = float(forest.core_distance.min(where=has_copies, initial=least))
    return max(least / 2, _LEAST_DISTANCE) if least < np.inf else 1.0


def _with_loops(edges: Edges, core_distance: Floats, is_heavy: Mask) -> Edges:
    """The edges, and a loop for each heavy row that comes before its other edges."""
    heavy = np.flatnonzero(is_heavy & (core_distance < np.inf))
    heavy = heavy[np.argsort(core_distance[heavy], kind="stable")]
    core = core_distance[heavy]
    places = np.searchsorted(edges.weight, core, "left")
    return Edges(
        np.insert(edges.source, places, heavy),
        np.insert(edges.target, places, heavy),
        np.insert(edges.weight, places, core),
    )
