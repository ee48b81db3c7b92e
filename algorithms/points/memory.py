"""How much memory a `PointSpace` needs."""


def peak_bytes(size: int, dimensions: int, min_samples: int) -> int:
    """An upper bound for the index and any one question, beside the points that were given."""
    lists = 4 * min(min_samples + 9, 32) + (64 if dimensions > 3 else 0)
    return size * (24 * dimensions + 130 + lists) + 4096 * (dimensions + min_samples)
