"""How good one level's clusters are. A score above 0 says that they are more than chance.

docs/quality.md gives the reasons and the measurements behind both scores.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.space import Forest, Space
from densigraph.algorithms.workers import Workers

_MOST_TIES = 1_000_000
_TINY = 1e-290
_ENOUGH_POINTS = 30
"""Fewer distinct points say nothing of how they are spaced."""
_LONGEST_LIFETIME = 4.0
_LINE_LOG_RATIO = 1.1
_PLANE_UNEVENNESS = 0.105
_ROUNDED_UNEVENNESS = 0.12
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
    """The longest lifetime that data with no clusters has when placed. 0 if not placed."""
    firm_lifetime: float = 0.0
    """A cluster that lives less long may be a torn piece of a larger one."""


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
    graph = scipy.sparse.csr_array((ones, (source[kept], target[kept])), (size, size))
    return sample_ties(graph + graph.T, np.arange(size, dtype=np.int32))


def sample_ties(graph: "scipy.sparse.csr_array", row_of_node: Rows) -> Ties:
    """The ties of a symmetric graph, where each node stands for a row, or is left out by -1."""
    nodes = np.arange(graph.shape[0])
    if graph.nnz > _MOST_TIES:
        nodes = nodes[np.random.default_rng(0).random(len(nodes)) < _MOST_TIES / graph.nnz]
    entries = graph[nodes].tocoo()
    source, target = row_of_node[nodes[entries.row]], row_of_node[entries.col]
    kept = (source >= 0) & (target >= 0)
    return Ties(source[kept], target[kept], entries.data[kept].astype(np.float32))


def modularity_score(ties: Ties, forest: Forest) -> Score:
    """Modularity (Newman and Girvan, 2004), where a tie to noise is inside no cluster.

    Modularity hardly gains from parting small clusters, so it is multiplied by a small power of
    their effective number, e to their entropy. Parting what belongs together sheds noise, so it
    is also multiplied by the share that is clustered.

    Any graph has some modularity, and a placement can tear one blob in two. A cluster's
    *lifetime* is its rows' mean log of birth over exit distance. In a placement, the score is 0
    if the mean over all rows is no more than chance, and falls with each cluster that is not firm.
    """
    total = float(ties.weight.sum(dtype=np.float64))
    weights, has_core = forest.node_weights, forest.core_distance < np.inf
    row_count = float(has_core.sum() if weights is None else weights[has_core].sum())
    resolution = _resolution(forest.weight)

    def score(level: Candidate) -> float:
        volume = np.zeros(len(level.sizes) + 1)  # noise writes to the extra entry
        inside = _tally_ties(ties, level.labels, volume) / total
        shares = volume[np.flatnonzero(volume[:-1])] / total
        modularity, coverage = inside - np.square(shares).sum(), shares.sum()
        entropy = np.sum(shares / coverage * np.log(coverage / shares))
        value = float(modularity * coverage * np.exp(ties.fineness * entropy))
        if not ties.chance_lifetime or value <= 0:
            return value
        lifetimes = _mean_log_ratios(level, _logs(level.exit_distance, resolution), weights)
        lifetimes = np.clip(lifetimes, _TINY, _LONGEST_LIFETIME)
        if np.sum(level.sizes * lifetimes) / row_count <= ties.chance_lifetime:
            return 0.0
        firmness = lifetimes / np.maximum(lifetimes, ties.firm_lifetime)
        return value * float(np.average(firmness, weights=level.sizes)) ** 2

    return score


def contrast_score(space: Space, forest: Forest, min_samples: int, workers: Workers) -> Score:
    """The entropy of the clusters, where each counts by how far it stands out from chance.

    A cluster's *contrast* is the mean log of its birth distance over its rows' core distances.
    Chance clumps in a random scatter have a contrast of about 2.6 times its unevenness. A cluster
    well above that counts in full, and one below it counts against the level. A small cluster
    needs more contrast, since a scatter has more small clumps than large ones.
    """
    chance = _unevenness(space, forest, min_samples, workers) * np.sqrt(5 / max(min_samples, 1))
    log_cores = _logs(forest.core_distance, _resolution(forest.weight))

    def score(level: Candidate) -> float:
        contrast = _mean_log_ratios(level, log_cores, forest.node_weights)
        excess = contrast / (chance * (3.4 + 8 / np.sqrt(level.sizes))) - 1
        merit = np.where(excess > 0, np.minimum(excess / 0.15, 1), 2 * excess)
        share = level.sizes / level.sizes.sum()
        return float(np.sum(-share * np.log(share) * merit))

    return score


def _unevenness(space: Space, forest: Forest, min_samples: int, workers: Workers) -> float:
    """The variance of log(distance to the fifth neighbour / distance to the second).

    It is high along a random strand, which has gaps by chance, and low on a lattice.
    """
    second = space.core_distances(2, workers.phase("scoring", 0, 0.5))
    fifth = forest.core_distance
    if min_samples != 5:
        fifth = space.core_distances(5, workers.phase("scoring", 0.5, 1))
    rows = np.flatnonzero((second > 0) & (fifth < np.inf))
    weights = np.ones(len(rows)) if forest.node_weights is None else forest.node_weights[rows]
    if weights.sum() < _ENOUGH_POINTS:
        return _PLANE_UNEVENNESS
    logs = (np.log(fifth[rows]) - np.log(second[rows])).clip(max=3)
    # Near copies have a greater mean than a line's, and must not pass for even.
    centre = min(np.average(logs, weights=weights), _LINE_LOG_RATIO)
    unevenness = np.average(np.square(logs - centre), weights=weights).clip(*_UNEVENNESS_RANGE)
    # Rounded data has even distances, but how many rows share each point is as random as ever.
    is_rounded = np.average(second == 0, weights=forest.node_weights) > 0.02
    return float(max(unevenness, _ROUNDED_UNEVENNESS) if is_rounded else unevenness)


def _resolution(weights: Floats) -> float:
    """The distance that stands in for 0: most of a grid's step, or else twice the usual gap.

    So rounded or repeated rows are no denser than their surroundings. Among only a few distinct
    points there are no surroundings, and each stack of copies stands out.
    """
    gaps = weights[np.searchsorted(weights, 0.0, "right") :]
    if len(gaps) < _ENOUGH_POINTS:
        return _TINY
    is_grid = gaps[len(gaps) // 4] < 1.001 * gaps[0]
    return float(0.75 * gaps[0] if is_grid else 2 * gaps[len(gaps) // 2])


def _logs(distances: Floats, resolution: float) -> Floats:
    logs: Floats = np.log(np.where(distances > 0, distances, resolution).clip(max=1 / _TINY))
    return logs


def _mean_log_ratios(level: Candidate, logs: Floats, weights: Floats | None) -> Floats:
    """For each cluster, the log of its birth distance less the mean of its rows' `logs`."""
    terms = logs if weights is None else logs * weights
    sums = np.bincount(level.labels + 1, terms, len(level.sizes) + 1)[1:]
    ratios: Floats = np.log(level.birth.clip(_TINY, 1 / _TINY)) - sums / level.sizes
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
