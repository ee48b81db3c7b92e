"""Some rows of a distance matrix, in one shape whether the matrix is dense or sparse."""

from typing import Any, NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Mask, Rows
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.space import Nearest


class Block(NamedTuple):
    """`distance[i, j]` is that from the block's row i to the matrix's row `column[i, j]`.

    Columns ascend in each row. Short rows are filled up with infinite distances.
    """

    column: Rows
    """Only one row of them, if all have the same."""
    distance: Floats

    def nearest(self, among: Mask) -> Nearest:
        """Each row's nearest column of `among`; the first of equals."""
        distance = np.where(among[self.column], self.distance, np.inf)
        place = distance.argmin(axis=1)[:, None]
        least = np.take_along_axis(distance, place, axis=1)[:, 0]
        column = np.take_along_axis(self.column, place, axis=1)[:, 0]
        return Nearest(np.where(least < np.inf, column, np.int32(-1)), least)

    def sorted(self) -> "Block":
        """The same, with each row's nearest columns first."""
        order = np.argsort(self.distance, axis=1, kind="stable")
        column = np.take_along_axis(self.column, order, axis=1)
        return Block(column, np.take_along_axis(self.distance, order, axis=1))


def block_of(rows: Any) -> Block:
    """Rows of a dense array, or of a sparse CSR matrix whose absent entries are infinite."""
    if isinstance(rows, np.ndarray):
        column = np.arange(rows.shape[1], dtype=np.int32)[None]
        return Block(column, np.require(rows, np.float64, ["C", "W"]))
    lengths = np.diff(rows.indptr)
    present = np.arange(max(lengths.max(initial=0), 1)) < lengths[:, None]
    block = Block(np.zeros(present.shape, np.int32), np.full(present.shape, np.inf))
    block.column[present], block.distance[present] = rows.indices, rows.data
    return block


@kernel
def lightest_links(
    block: Block, first: int, scale: float, core: Floats, component: Rows, links: Nearest
) -> None:
    """Give each row of the block, the first of which is `first`, its lightest link.

    A link leads to another component, and weighs the greatest of its distance times `scale` and
    its ends' core distances.
    """
    for place in range(len(block.distance)):
        row, columns = first + place, block.column[place % len(block.column)]
        target, lightest = -1, np.inf
        for entry in range(len(columns)):
            other = columns[entry]
            weight = max(block.distance[place, entry] * scale, core[other], core[row])
            if weight < lightest and component[other] != component[row]:
                target, lightest = other, weight
        links.row[row], links.distance[row] = target, lightest
