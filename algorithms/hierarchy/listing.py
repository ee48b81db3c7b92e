"""The condensed tree as users read it: its branches from the top down, and then its rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Longs
from densigraph.algorithms.hierarchy.condensed_tree import CondensedTree
from densigraph.algorithms.hierarchy.scores import Exits, subtree_maxima


class Listing(NamedTuple):
    """An entry for each branch, numbered from 0 in this order, and then one for each row."""

    branches: Longs
    """For each listed branch, its place in the tree."""
    parent: Longs
    """The listed branch that the entry leaves, or -1."""
    density: Floats
    """The λ at which it leaves; 0 with no parent."""
    size: NDArray[Any]
    """A count of rows, or with node weights their total as a float."""


def list_tree(tree: CondensedTree, exits: Exits, weights: Floats | None = None) -> Listing:
    """The branches go by birth, then largest first, then by smallest row: parents come first."""
    row_count = len(tree.home)
    negated_first_row = np.full(len(tree.parent) + 1, -np.inf)
    np.maximum.at(negated_first_row, tree.home, -np.arange(row_count, dtype=np.float64))
    first_row = -subtree_maxima(tree, negated_first_row[:-1])
    branches = np.lexsort((first_row, -tree.size, -tree.birth))
    number = np.full(len(branches) + 1, -1)  # the last entry maps -1 to -1
    number[branches] = np.arange(len(branches))
    row_size = np.ones(row_count, np.int64) if weights is None else weights
    return Listing(
        branches=branches,
        parent=number[np.concatenate([tree.parent[branches], tree.home])],
        density=tree.density(np.concatenate([tree.birth[branches], exits.distance])),
        size=np.concatenate([tree.size[branches], row_size]),
    )
