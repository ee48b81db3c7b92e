"""Via nodes that a large part of everyone shares, such as a mobile carrier's addresses.

`minShared` keeps one of them from linking strangers. But where many nodes have used two, chance
alone gives them enough in common, and the rings drown in one vast cluster.
"""

import math

import numpy as np

from densigraph.algorithms.arrays import Mask
from densigraph.algorithms.dbscan import DensityClusters, density_clusters
from densigraph.algorithms.graphs.adjacency import degrees
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.workers import Workers
from densigraph.app.spaces.config import DistanceConfig, listed
from densigraph.app.spaces.memory import spare_bytes
from densigraph.app.spaces.names import labelled
from densigraph.app.spaces.subgraph import subgraph_of
from densigraph.graph_store.snapshot import Snapshot

_LINK_HOPS, _RING_SIZE = 2, 6
_LARGE_CAP, _LARGE_SHARE = 100, 0.1
"""No ring is so large that hubs of over 100 nodes give it a tenth of all the nodes."""
_KEPT_SHARE = 0.75
"""Public nodes that only complete a few links of true rings leave more of the cores than this."""
_SMALL_CAP, _SMALL_SHARE = 10, 0.5
_CHAINED_HUBS = 5
"""A cluster that is as large as this many of the largest hub is a chain of them."""


def public_caps(config: DistanceConfig, snapshot: Snapshot, workers: Workers) -> dict[str, int]:
    """A `maxDegree` for each via label whose hubs are public, if the clusters hang on those.

    A hub has more neighbours than the square root of the number of nodes, since two such hubs
    have some in common by chance. Among few nodes a ring's own devices are hubs too, so small
    hubs are capped only where they chain a fifth of the nodes together.
    """
    graph = subgraph_of(config, snapshot, workers)
    rows, size, source, target = graph.rows, graph.size, graph.source, graph.target
    degree = degrees(len(rows), source, target)
    degree[:size] = 0

    def widely_used(least_cap: int, share: float) -> tuple[dict[str, int], Mask]:
        """The caps of the labels whose hubs touch that share of the nodes, and those hubs."""
        cap, caps, all_hubs = max(math.isqrt(size), least_cap), {}, np.zeros(len(rows), np.bool_)
        for label in sorted(listed(config.via)):
            hubs = (degree > cap) & labelled(snapshot, (label,), "via")[rows]
            users = np.union1d(source[hubs[target]], target[hubs[source]])
            if np.count_nonzero(users < size) > share * size:
                caps[label], all_hubs = cap, all_hubs | hubs
        return caps, all_hubs

    def rings_without(hubs: Mask) -> DensityClusters:
        kept = ~(hubs[source] | hubs[target])
        spare = spare_bytes(config, snapshot)
        space = GraphSpace(
            len(rows),
            source[kept],
            target[kept],
            size=size,
            min_shared=config.min_shared,
            spare_bytes=spare,
        )
        return density_clusters(space, _LINK_HOPS, _RING_SIZE, workers)

    large_caps, large_hubs = widely_used(_LARGE_CAP, _LARGE_SHARE)
    small_caps, _ = widely_used(_SMALL_CAP, _SMALL_SHARE)
    if not large_caps and not small_caps:
        return {}
    uncapped = rings_without(np.zeros(len(rows), np.bool_))
    if (
        large_caps
        and rings_without(large_hubs).is_core.sum() < _KEPT_SHARE * uncapped.is_core.sum()
    ):
        return large_caps
    is_chained = uncapped.sizes.max(initial=0) > max(_CHAINED_HUBS * degree.max(), size / 5)
    return small_caps if is_chained else {}
