"""Disjoint sets in one array: `parent[x] == x` marks a root.

Sets that only the unions here have joined have their least member as the root.

Threads may share the array through `find` and `union_shared`. A member that has a parent never
becomes a root again, and whatever is written there is a lesser member of its set, so a stale read
or a lost write only lengthens a path. The final roots do not depend on timing.
"""

import numpy as np

from densigraph.algorithms.arrays import Rows
from densigraph.algorithms.kernels.atomics import compare_and_swap
from densigraph.algorithms.kernels.jit import inline, kernel


def separate(parent: Rows, start: int, stop: int) -> None:
    """Make each of some members a set of its own."""
    parent[start:stop] = np.arange(start, stop, dtype=np.int32)


@inline
def find(parent: Rows, member: int) -> int:
    """The root of `member`'s set, halving the path on the way."""
    above = parent[member]
    while parent[above] != above:  # a needless write would take the line from other threads
        beyond = parent[above]
        parent[member] = beyond
        member, above = beyond, parent[beyond]
    return above  # type: ignore[no-any-return]


@inline
def union(parent: Rows, one: int, other: int) -> bool:
    """Join two members' sets. False where they were one set already."""
    one, other = find(parent, one), find(parent, other)
    parent[max(one, other)] = min(one, other)
    return one != other


@inline
def union_shared(parent: Rows, one: int, other: int) -> bool:
    """`union`, while other threads join sets too. Which of two racing calls is True may vary."""
    while True:
        one, other = find(parent, one), find(parent, other)
        if one == other:
            return False
        if compare_and_swap(parent, max(one, other), max(one, other), min(one, other)):
            return True


@kernel
def flatten_span(parent: Rows, start: int, stop: int) -> None:
    """Point some members at their roots, while other threads do the same for the rest.

    A path is halved only by a swap, which cannot undo the root that another thread has written.
    """
    for member in range(start, stop):
        root = parent[member]
        while parent[root] != root:
            above = parent[root]
            beyond = parent[above]
            if beyond != above:
                compare_and_swap(parent, root, above, beyond)
            root = beyond
        parent[member] = root
