"""How much memory a `PointSpace` needs."""

from algorithms.points.neighbours import MOST_LISTED


def peak_bytes(size: int, dimensions: int, min_samples: int, *, forest: bool) -> int:
    """An upper bound for the index and one question, beside the points that were given."""
    lists = 4 * min(min_samples + 9, MOST_LISTED) + (64 if dimensions > 3 else 0)
    each = 24 * dimensions + lists + (130 if forest else 45)
    return size * each + 4096 * (dimensions + min_samples)
