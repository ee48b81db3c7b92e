"""A table in pieces, and the points that a piece contributes."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Longs, Mask, Rows

Ids = NDArray[np.bytes_]


class Piece(Protocol):
    """Consecutive rows, few enough for memory. It is pickled, and may be used on any machine."""

    @property
    def size(self) -> int:
        """The number of rows."""

    def points(self) -> Floats:
        """Each row's coordinates. A row with one that is not finite is skipped."""

    def ids(self) -> Ids | None:
        """Each row's id, or None if some row has none."""

    def write(self, labels: Longs, is_core: Mask, skipped: Mask) -> None:
        """Store each row's result. This may be called twice, even at once."""


class Thinned(NamedTuple):
    """The rows that stand for a piece. Of equal points, DBSCAN needs no more than `min_pts`."""

    rows: Rows
    leader: Rows
    """For each row of the piece, the one of `rows` whose result it takes; -1 if it is skipped."""


def thinned(points: Floats, keys: Longs, min_pts: int) -> Thinned:
    """Keep the `min_pts` smallest keys at each place: they are cores, and win every tie there."""
    own = np.arange(len(points), dtype=np.int32)
    leader = own.copy()
    leader[~np.isfinite(points).all(axis=1)] = -1
    crowded = _crowded(points, min_pts)
    crowded = crowded[leader[crowded] >= 0]
    if len(crowded):
        crowded = crowded[np.lexsort((keys[crowded], *points[crowded].T))]
        is_first = np.append(True, (points[crowded[1:]] != points[crowded[:-1]]).any(axis=1))
        first = np.maximum.accumulate(np.where(is_first, own[: len(crowded)], 0))
        spare = own[: len(crowded)] - first >= min_pts
        leader[crowded[spare]] = crowded[first[spare]]
    return Thinned(own[leader == own], leader)


def _crowded(points: Floats, min_pts: int) -> NDArray[np.intp]:
    """The rows whose hash over `min_pts` rows share. Mostly none, which spares the sorting."""
    hashes = np.zeros(len(points), np.uint64)
    for column in points.T:
        hashes = (hashes ^ (hashes >> 32) ^ column.view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    ordered = np.sort(hashes)
    common = ordered[min_pts:][ordered[min_pts:] == ordered[:-min_pts]]
    return np.flatnonzero(np.isin(hashes, common))
