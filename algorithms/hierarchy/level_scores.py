"""How good one level's clusters are. A score above 0 says that they are more than chance.

docs/quality.md gives the reasons and the measurements behind both scores.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.space import Forest, Space
from densigraph.algorithms.workers import Workers

_MOST_TIES = 2_000_000
_TINY = 1e-290
_PLANE_UNEVENNESS = 0.105
_UNEVENNESS_RANGE = 0.025, 0.42
"""From that of a random scatter in four dimensions to that of one on a line."""


class Ties(NamedTuple):
    """A graph's edges between rows, each in both directions; or an even sample of very many."""

    source: Rows
    target: Rows
    weight: NDArray[np.float32]
    fineness: float = 0.1
    """How strongly the score prefers more clusters."""
    chance_lifetime: float = 0.0
    """The greatest `lifetime` that data with no clusters has when placed. 0 if not placed."""


class Candidate(NamedTuple):
    """The clusters of one level."""

    labels: Rows
    sizes: Floats
    birth: Floats
    """The distance at which each cluster parts from the rest."""
    exit_distance: Floats
    """The distance at which each row leaves the tree."""


Score = Callable[[Candidate], float]


def ties_of_edges(size: int, source: Rows, target: Rows) -> Ties:
    """The ties of a graph measured along its paths: its distinct edges among `size` rows."""
    kept = (source < size) & (target < size) & (source != target)
    ones = np.ones(np.count_nonzero(kept), np.bool_)
    graph = sparse.csr_array((ones, (source[kept], target[kept])), (size, size))
    return sample_ties(graph + graph.T, np.arange(size, dtype=np.int32))


def sample_ties(graph: sparse.csr_array, row_of_node: Rows, loops: Floats | None = None) -> Ties:
    """The ties of a symmetric graph, where each node stands for a row, or is left out by -1.

    A node is tied to itself with `loops` times the weight of its edges.
    """
    nodes = np.arange(0, graph.shape[0], 1 + graph.nnz // _MOST_TIES)
    entries = graph[nodes].tocoo()
    source, target, weight = nodes[entries.row], entries.col, entries.data
    if loops is not None:
        looped = np.flatnonzero(loops)
        loop_weight = loops[looped] * graph[looped].sum(axis=1) * len(nodes) / max(len(loops), 1)
        source, target = np.append(source, looped), np.append(target, looped)
        weight = np.append(weight, loop_weight)
    source, target = row_of_node[source], row_of_node[target]
    kept = (source >= 0) & (target >= 0)
    return Ties(source[kept], target[kept], weight[kept].astype(np.float32))


def modularity_score(ties: Ties, forest: Forest) -> Score:
    """Modularity (Newman and Girvan, 2004), where a tie to noise is inside no cluster.

    Modularity hardly gains from parting small clusters, so it is multiplied by a small power of
    their effective number, e to their entropy. Parting what belongs together sheds noise, so it
    is also multiplied by the share that is clustered.

    Any graph has some modularity. So in a placement the score fades to 0 as the level's
    *lifetime*, the rows' mean log of birth over exit distance, falls to that of random data.
    """
    total = max(float(ties.weight.sum(dtype=np.float64)), _TINY)
    weights = forest.node_weights
    is_tied = forest.core_distance < np.inf
    row_count = max(float(np.sum(is_tied if weights is None else weights[is_tied])), _TINY)

    def score(level: Candidate) -> float:
        volume = np.zeros(len(level.sizes) + 1)  # noise writes to the extra entry
        inside = _tally_ties(ties, level.labels, volume)
        shares = volume[np.flatnonzero(volume[:-1])] / total
        modularity, coverage = inside / total - np.square(shares).sum(), shares.sum()
        entropy = np.sum(shares / coverage * np.log(coverage / shares))
        value = float(modularity * coverage * np.exp(ties.fineness * entropy))
        if not ties.chance_lifetime or value <= 0:
            return value
        lifetime = _log_ratios(level, level.exit_distance, weights, _TINY).clip(0, 4 * level.sizes)
        return value * float(
            np.clip(4 * (lifetime.sum() / row_count / ties.chance_lifetime - 1), 0, 1)
        )

    return score


def contrast_score(space: Space, forest: Forest, min_samples: int, workers: Workers) -> Score:
    """The entropy of the clusters, where each counts by how far it stands out from chance.

    A cluster's *contrast* is the mean log of its birth distance over its rows' core distances.
    Chance clumps in a random scatter have a contrast of about 2.6 times its *unevenness*, the
    variance of log(distance to the fifth neighbour / distance to the second). That is high along
    a strand and low on a lattice. A cluster well above chance counts in full, and one below it
    counts against the level. A small cluster needs more contrast, as there are more of them.
    """
    second = space.core_distances(2, workers.phase("scoring", 0, 0.5))
    fifth = forest.core_distance
    if min_samples != 5:
        fifth = space.core_distances(5, workers.phase("scoring", 0.5, 1))
    is_spread = (second > 0) & (fifth < np.inf)
    weights = None if forest.node_weights is None else forest.node_weights[is_spread]
    unevenness = _PLANE_UNEVENNESS
    if is_spread.any():
        logs = np.log(fifth[is_spread] / second[is_spread]).clip(max=3)
        deviations = np.square(logs - np.average(logs, weights=weights))
        unevenness = np.average(deviations, weights=weights).clip(*_UNEVENNESS_RANGE)
    chance = unevenness * np.sqrt(5 / max(min_samples, 1))
    resolution = _resolution(forest.weight)

    def score(level: Candidate) -> float:
        sizes = level.sizes
        contrast = _log_ratios(level, forest.core_distance, forest.node_weights, resolution) / sizes
        excess = contrast / (chance * (3.4 + 8 / np.sqrt(sizes))) - 1
        merit = np.where(excess > 0, np.minimum(excess / 0.15, 1), 2 * excess)
        share = sizes / sizes.sum()
        return float(np.sum(-share * np.log(share) * merit))

    return score


def _resolution(weights: Floats) -> float:
    """The step of the grid that rounded data lie on. A distance of 0 means less than that."""
    positive = weights[np.searchsorted(weights, 0.0, "right") :]
    is_grid = len(positive) > 8 and positive[8] <= positive[0] * (1 + 1e-6)
    return float(positive[0]) if is_grid else _TINY


def _log_ratios(level: Candidate, distance: Floats, weights: Floats | None, least: float) -> Floats:
    """For each cluster, the sum over its rows of log(birth / distance)."""
    logs = np.log(np.clip(distance, least, 1 / _TINY))
    logs = logs if weights is None else logs * weights
    sums = np.bincount(level.labels + 1, logs, len(level.sizes) + 1)[1:]
    ratios: Floats = level.sizes * np.log(level.birth.clip(least, 1 / _TINY)) - sums
    return ratios


@kernel
def _tally_ties(ties: Ties, labels: Rows, volume: Floats) -> float:
    """Add up the weight of each cluster's ties, and return that of the ties inside clusters."""
    inside = 0.0
    for tie in range(len(ties.weight)):
        cluster = labels[ties.source[tie]]
        volume[cluster] += ties.weight[tie]
        inside += ties.weight[tie] * ((cluster >= 0) & (cluster == labels[ties.target[tie]]))
    return inside
