"""The few distinct clusterings that one forest gives at different sizes, and the best of them."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.hierarchy.condensed_tree import condense
from densigraph.algorithms.hierarchy.level_scores import (
    Candidate,
    Score,
    Ties,
    contrast_score,
    modularity_score,
)
from densigraph.algorithms.hierarchy.numbering import look_up, number_clusters
from densigraph.algorithms.hierarchy.scores import exits_of
from densigraph.algorithms.hierarchy.selection import Selection, select
from densigraph.algorithms.space import Forest, Space
from densigraph.algorithms.workers import Workers

_DISTINCT = 1.2
"""Two levels are listed if one has at least this many times the other's clusters."""


class Level(NamedTuple):
    min_cluster_size: int
    cluster_count: int
    noise_count: int
    score: float
    """Greater is better. At 0 or less, the clusters are no more than chance would give."""
    chosen: bool = False


def find_levels(
    space: Space,
    forest: Forest,
    min_samples: int,
    selection: Selection,
    ties: Ties | None,
    workers: Workers,
) -> list[Level]:
    """The levels from fine to coarse. Exactly one is chosen: the finest with the best score.

    They are scored by the `ties` of the graph, or else by their contrast in density. If none has
    a score above 0, the last level is one at which nothing splits, with score 0, and is chosen.
    Each of the O(log n) sizes that are tried takes linear time.
    """
    if ties is not None and len(ties.weight):
        score = modularity_score(ties, forest)
    else:
        score = contrast_score(space, forest, min_samples, workers.phase("levels", 0, 0.4))
    weights = forest.node_weights
    total = space.size if weights is None else int(weights.sum())
    stage = workers.phase("levels", 0.4, 1)
    tried = stage.map(
        lambda size: _level(forest, size, selection, score), _sizes(total, min_samples)
    )

    levels = [level for level in tried if level.cluster_count > 1]
    if not any(level.score > 0 for level in levels):
        undivided = [level for level in tried if level.cluster_count == 1] or tried[-1:]
        last = undivided[-1]._replace(score=0.0, chosen=True)
        finer = [level for level in levels if level.min_cluster_size < last.min_cluster_size]
        return [*_distinct(finer), last]
    best = max(levels, key=lambda level: level.score)
    return [level._replace(chosen=level is best) for level in _distinct(levels)]


def _sizes(total: int, min_samples: int) -> list[int]:
    """5, 6, 7, 8, 10, 12 and so on, up to a size that no two clusters can have.

    They start lower among very few rows, or where fewer than five rows make a core.
    """
    smallest, undivided = max(min(total // 4, min_samples + 1, 5), 2), max(total // 2 + 1, 2)
    per_doubling = 4 if total <= 50_000 else 2
    steps = np.arange(per_doubling * np.log2(undivided / smallest))
    sizes = np.rint(smallest * 2 ** (steps / per_doubling)).astype(np.int64)
    return sorted({*sizes.tolist(), undivided})


def _level(forest: Forest, size: int, selection: Selection, score: Score) -> Level:
    tree = condense(forest._replace(layout=None), size)  # one thread is quicker without
    group = look_up(select(tree, selection), tree.home)
    clusters = number_clusters(group, len(tree.parent), forest.node_weights)
    labels, count = clusters.labels, len(clusters.groups)
    noise_count = int(np.count_nonzero(labels < 0))
    if count < 2:
        return Level(size, count, noise_count, 0.0)
    sizes = tree.size[clusters.groups].astype(np.float64)
    candidate = Candidate(labels, sizes, tree.birth[clusters.groups], exits_of(tree).distance)
    # Rounded, since the order of the rows shows in the last digits of a sum.
    return Level(size, count, noise_count, round(score(candidate), 6))


def _distinct(levels: list[Level]) -> list[Level]:
    """The best level, then each next best whose number of clusters is unlike those kept."""
    kept: list[Level] = []
    for level in sorted(levels, key=lambda level: -level.score):
        ordered = sorted([*kept, level])
        counts = [each.cluster_count for each in ordered]
        if all(finer >= _DISTINCT * coarser for finer, coarser in pairwise(counts)):
            kept = ordered
    return kept
