"""How much memory a `PointSpace` needs."""

from densigraph.algorithms.points.boruvka import list_length
from densigraph.algorithms.points.neighbours import MOST_LISTED


def peak_bytes(
    size: int, dimensions: int, min_samples: int, *, forest: bool, node_weights: bool = False
) -> int:
    """An upper bound on the bytes of the index and one question, beside the given points.

    With `node_weights`, give the weights' `usual_count` as `min_samples`. A thread then takes
    up to 1 kB more for each neighbour that an unusually light neighbourhood needs.
    """
    if forest:
        each = 140 + 8 * list_length(dimensions, min_samples)
    else:
        each = 85 + (8 * min_samples if min_samples < MOST_LISTED else 0)
    each += 24 * dimensions + (40 if node_weights else 0)
    return size * each + 4096 * dimensions + 8192 * min_samples
