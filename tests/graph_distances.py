"""Distances in a graph by definition, as a full matrix for `tests.definitions`."""

from decimal import Decimal, localcontext
from itertools import combinations

import numpy as np


def path_distances(node_count, source, target, length=None, size=None):
    """Shortest paths among the first `size` nodes; by hops where `length` is None.

    Lengths are added as the decimals that they print as, so 0.1 + 0.2 is 0.3.
    """
    if length is None:
        return _shortest(node_count, source, target, np.ones(len(source)), float)[:size, :size]
    with localcontext(prec=700):
        exact = [Decimal(repr(float(value))) for value in length]
        return _shortest(node_count, source, target, exact, Decimal)[:size, :size].astype(float)


def shared_distances(node_count, source, target, length, size, min_shared):
    """Shortest paths over the links between nodes that share `min_shared` via nodes."""
    around = [{} for _ in range(size)]
    for u, v, value in zip(
        source, target, [1] * len(source) if length is None else length, strict=True
    ):
        node, via, exact = min(u, v), max(u, v), Decimal(repr(float(value)))
        if node < size <= via:
            around[node][via] = min(exact, around[node].get(via, exact))
    links = {
        (u, v): min(around[u][via] + around[v][via] for via in shared)
        for u, v in combinations(range(size), 2)
        if len(shared := around[u].keys() & around[v].keys()) >= min_shared
    }
    ends = [u for u, _ in links], [v for _, v in links]
    return _shortest(size, *ends, links.values(), Decimal).astype(float)


def structural_lengths(node_count, source, target):
    """1 - |N[u] ∩ N[v]| / sqrt(|N[u]| |N[v]|) for each edge, rounded down to 12 places."""
    around = [{node} for node in range(node_count)]
    for u, v in zip(source, target, strict=True):
        around[u].add(v)
        around[v].add(u)
    pairs = [(around[u], around[v]) for u, v in zip(source, target, strict=True)]
    exact = np.array([1 - len(a & b) / np.sqrt(len(a) * len(b)) for a, b in pairs])
    return np.floor(exact * 1e12 + 1e-3) / 1e12


def structural_distances(node_count, source, target, size=None):
    lengths = structural_lengths(node_count, source, target)
    return path_distances(node_count, source, target, lengths, size)


def _shortest(node_count, source, target, length, number):
    dist = np.full((node_count, node_count), number("inf"))
    np.fill_diagonal(dist, number(0))
    for u, v, value in zip(source, target, length, strict=True):
        dist[u, v] = dist[v, u] = min(dist[u, v], value)
    for middle in range(node_count):
        dist = np.minimum(dist, dist[:, [middle]] + dist[[middle]])
    return dist
