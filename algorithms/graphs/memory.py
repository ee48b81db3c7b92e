"""How much memory a question about a graph needs."""


def peak_bytes(node_count: int, edge_count: int, min_samples: int, weighted: bool) -> int:
    """An upper bound on what a `GraphSpace` allocates."""
    return node_count * (200 + 12 * min_samples) + edge_count * (80 if weighted else 60) + (1 << 20)
