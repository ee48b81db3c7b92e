"""Via nodes that a large part of everyone shares, such as a mobile carrier's addresses.

`minShared` keeps one of them from linking strangers. But where many nodes have used two, chance
alone gives them enough in common, and the rings drown in one vast cluster.
"""

import math

import numpy as np

from densigraph.algorithms.graphs.adjacency import degrees
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.workers import Workers
from densigraph.app.spaces.config import DistanceConfig, listed
from densigraph.app.spaces.memory import spare_bytes
from densigraph.app.spaces.names import labelled
from densigraph.app.spaces.subgraph import subgraph_of
from densigraph.graph_store.snapshot import Snapshot

_LEAST_CAP = 100
_PUBLIC_SHARE = 0.1
"""No ring is this large a share of all the nodes."""
_KEPT_SHARE = 0.75
"""Public nodes that only complete a few links of true rings leave more of the cores than this."""
_LINK_HOPS, _RING_SIZE = 2, 6


def public_caps(config: DistanceConfig, snapshot: Snapshot, workers: Workers) -> dict[str, int]:
    """A `maxDegree` for each via label whose hubs are public, if the clusters hang on those.

    A hub has more neighbours than the square root of the number of nodes, since two such hubs
    have some in common by chance.
    """
    graph = subgraph_of(config, snapshot, workers)
    rows, size, source, target = graph.rows, graph.size, graph.source, graph.target
    cap = max(math.isqrt(size), _LEAST_CAP)
    is_hub = degrees(len(rows), source, target) > cap
    is_hub[:size] = False
    caps, is_public = {}, np.zeros(len(rows), np.bool_)
    for label in sorted(listed(config.via)):
        hubs = is_hub & labelled(snapshot, (label,), "via")[rows]
        users = np.union1d(source[hubs[target]], target[hubs[source]])
        if np.count_nonzero(users < size) > _PUBLIC_SHARE * size:
            caps[label], is_public = cap, is_public | hubs
    if not caps:
        return {}

    def core_count(kept: slice | np.ndarray) -> int:
        ends, spare = (source[kept], target[kept]), spare_bytes(config, snapshot)
        space = GraphSpace(
            len(rows), *ends, size=size, min_shared=config.min_shared, spare_bytes=spare
        )
        return int(np.count_nonzero(space.dbscan(_LINK_HOPS, _RING_SIZE, workers).is_core))

    with_public = core_count(slice(None))
    without_public = core_count(~(is_public[source] | is_public[target]))
    return caps if without_public < _KEPT_SHARE * with_public else {}
