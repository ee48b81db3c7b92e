"""The least eps at which DBSCAN takes each node into a cluster."""

import numpy as np

from densigraph.algorithms.arrays import Floats
from densigraph.algorithms.graphs.adjacency import Adjacency
from densigraph.algorithms.graphs.balls import (
    LANES,
    Balls,
    begin,
    in_balls,
    search,
    searches_per_chunk,
)
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.weights import MinPts
from densigraph.algorithms.workers import Workers


def joining_distances(graph: Adjacency, core: Floats, min_pts: MinPts, workers: Workers) -> Floats:
    """For each node, the least of max(distance to p, core distance of p) over all nodes p.

    The node itself gives its core distance, so a better p is inside its ball.
    """
    joining = core.copy()

    def fill(balls: Balls, first: int, last: int) -> None:
        _lower(graph, core, balls, joining, first, last)

    workers.over(
        len(core), searches_per_chunk(len(core), min_pts), in_balls, fill, min_pts, workers
    )
    return joining


@kernel
def _lower(
    graph: Adjacency, core: Floats, balls: Balls, joining: Floats, first: int, last: int
) -> None:
    lanes = 0
    for node in range(first, last):
        if graph.least < core[node] < np.inf:
            lanes = begin(balls, lanes, node, core[node])
        if lanes == LANES or node == last - 1:
            if not search(graph, balls, lanes):
                return
            for lane in range(lanes):
                origin = balls.row[lane, 0]
                for member in range(balls.size[lane]):
                    through = max(balls.distance[lane, member], core[balls.row[lane, member]])
                    joining[origin] = min(joining[origin], through)
            lanes = 0
