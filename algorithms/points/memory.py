"""How much memory a `PointSpace` needs."""

from densigraph.algorithms.points.boruvka import list_length
from densigraph.algorithms.points.neighbours import MOST_LISTED


def peak_bytes(size: int, dimensions: int, min_samples: int, *, forest: bool) -> int:
    """An upper bound for the index and one question, beside the points that were given."""
    if forest:
        listed = list_length(dimensions, min_samples)
        each = 162 + 4 * listed + 8 * max(listed - min_samples - 1, 0)
    else:
        each = 85 + (4 * min_samples if min_samples < MOST_LISTED else 0)
    each += 24 * dimensions
    return size * each + 4096 * (dimensions + min_samples)
