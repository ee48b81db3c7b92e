"""How much memory a `PointSpace` needs."""

from densigraph.algorithms.kernels.lanes import LANES
from densigraph.algorithms.points.boruvka import list_length, list_room


def peak_bytes(
    size: int, dimensions: int, min_samples: int, *, forest: bool, node_weights: bool = False
) -> int:
    """An upper bound on the bytes of the index and one question, beside the given points.

    With `node_weights`, give the weights' `usual_count` as `min_samples`. A thread then takes
    up to 1 kB more for each neighbour that an unusually light neighbourhood needs.
    """
    each = 85
    if forest:
        entries = list_room(dimensions, list_length(dimensions, min_samples))
        each = 140 + 8 * entries // LANES
    each += 24 * dimensions + (40 if node_weights else 0)
    return size * each + 4096 * dimensions + 8192 * min_samples
