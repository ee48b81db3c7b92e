"""Choosing clusters from the condensed tree, none inside another."""

from typing import Literal, NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Mask, Rows
from densigraph.algorithms.hierarchy.condensed_tree import CondensedTree
from densigraph.algorithms.kernels.jit import kernel

_TIE = 1 - 1e-12
"""Stabilities this close are equal but for rounding, and the parent wins."""


class Selection(NamedTuple):
    """How to choose. `max_size` and `allow_root` bind `method` and `epsilon` alike."""

    method: Literal["eom", "leaf"] = "eom"
    """The greatest total stability (excess of mass), or the clusters that never split."""
    epsilon: float = 0.0
    """A split at a smaller distance is undone (Malzer and Baum, 2020)."""
    max_size: int | None = None
    allow_root: bool | None = None
    """Whether a connected component may be a cluster. With None, only one that never splits."""
    only_root: Literal["whole", "core", "never"] = "whole"
    """What a root may be if there is no other: a cluster of all its rows; a cluster of those that
    stay until it ends, or until `epsilon`; or no cluster. scikit-learn has the last two."""


def select(tree: CondensedTree, selection: Selection) -> Rows:
    """For each cluster of the tree, the chosen one that holds it, or -1; then one more -1.

    The extra entry lets the answer be indexed by `tree.home`.
    """
    allowed = tree.parent >= 0
    is_ruled_out = selection.only_root == "never" and np.count_nonzero(~allowed) == 1
    if selection.allow_root is not False and not is_ruled_out:
        allowed |= bool(selection.allow_root) | ~tree.splits
    if selection.max_size is not None:
        allowed &= tree.size <= selection.max_size
    competing = allowed & ~tree.splits if selection.method == "leaf" else allowed
    undone = (tree.birth < selection.epsilon) & allowed[tree.parent]
    holder = np.full(len(allowed) + 1, -1, np.int32)
    _choose(tree.parent, tree.stability, competing, undone, np.zeros(len(holder)), holder)
    return holder


@kernel
def _choose(
    parent: Rows, stability: Floats, competing: Mask, undone: Mask, below: Floats, holder: Rows
) -> None:
    """Mark the winners on the way up, then let the highest of them hold all beneath it."""
    for cluster in range(len(parent)):
        best = below[cluster]
        if competing[cluster] and stability[cluster] >= best * _TIE:
            best, holder[cluster] = stability[cluster], cluster
        below[parent[cluster]] += best
        if undone[cluster] and holder[cluster] >= 0:
            holder[parent[cluster]] = parent[cluster]
    for cluster in range(len(parent) - 1, -1, -1):
        if holder[parent[cluster]] >= 0:
            holder[cluster] = holder[parent[cluster]]
