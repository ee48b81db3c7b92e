"""Disjoint sets in one array: `parent[x] == x` marks a root, which is its set's least member."""

from densigraph.algorithms.arrays import Rows
from densigraph.algorithms.kernels.jit import inline, kernel


@inline
def find(parent: Rows, member: int) -> int:
    """The root of `member`'s set, halving the path on the way."""
    while parent[member] != member:
        parent[member] = parent[parent[member]]
        member = parent[member]
    return member


@inline
def union(parent: Rows, one: int, other: int) -> bool:
    """Join two members' sets. False where they were one set already."""
    one, other = find(parent, one), find(parent, other)
    parent[max(one, other)] = min(one, other)
    return one != other


@kernel
def flatten(parent: Rows) -> None:
    """Point every member at its root. One pass is enough, as a parent precedes its children."""
    for member in range(len(parent)):
        parent[member] = parent[parent[member]]
