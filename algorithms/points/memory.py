"""How much memory a `PointSpace` needs."""

from algorithms.points.boruvka import list_length


def peak_bytes(size: int, dimensions: int, min_samples: int, *, forest: bool) -> int:
    """An upper bound for the index and one question, beside the points that were given."""
    listed = list_length(dimensions, min_samples)
    lists = 4 * listed + 8 * max(listed - min_samples - 1, 0) + 32
    each = 24 * dimensions + lists + (130 if forest else 45)
    return size * each + 4096 * (dimensions + min_samples)
