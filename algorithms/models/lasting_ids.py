"""Cluster ids that last from one fit to the next, and what changed in between."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import NOISE, Longs
from densigraph.algorithms.kernels.jit import kernel

CHANGES = ("same", "changed", "new", "merged", "split", "gone")
_SAME, _CHANGED, _NEW, _MERGED, _SPLIT, _GONE = range(len(CHANGES))

NO_IDS: Longs = np.empty(0, np.int64)


class Earlier(NamedTuple):
    """The clusters of an earlier fit."""

    ids: Longs
    """Ascending."""
    sizes: Longs
    """Their members then, whether or not those are in the new fit."""
    of_row: NDArray[np.integer]
    """For each row of the new fit, its place in `ids`, or -1."""

    @classmethod
    def of(cls, labels: NDArray[np.integer], earlier_row: NDArray[np.integer]) -> "Earlier":
        """From the earlier rows' ids, and each new row's place among those rows, or -1."""
        labels = np.append(np.maximum(labels, NOISE), NOISE)
        if labels.max() > 4 * len(labels):  # too sparse to count in an array
            ids, place, sizes = np.unique(labels, return_inverse=True, return_counts=True)
            return cls(ids[1:].astype(np.int64), sizes[1:], place[earlier_row] - 1)
        sizes = np.bincount(labels + 1)[1:]
        ids = np.flatnonzero(sizes)
        place = np.full(len(sizes) + 1, NOISE, np.int32)
        place[ids] = np.arange(len(ids))
        return cls(ids, sizes[ids], place.take(labels.take(earlier_row)))


class Changes(NamedTuple):
    """An entry for each id of either fit, ascending."""

    cluster: Longs
    change: Longs
    """A place in `CHANGES`."""
    size: Longs
    joined: Longs
    left: Longs
    related_start: Longs
    related: Longs
    """From `related_start[i]` on, the other clusters that entry i took members from or gave to."""

    def counts(self) -> dict[str, int]:
        """How many clusters had each kind of change."""
        counts = np.bincount(self.change, minlength=len(CHANGES)).tolist()
        return dict(zip(CHANGES, counts, strict=True))


class LastingIds(NamedTuple):
    ids: Longs
    """The id of cluster 0, 1, 2 and so on of the new fit."""
    next_id: int
    """No id from this one on has been used."""
    changes: Changes


class _Overlaps(NamedTuple):
    """Each pair of an earlier and a new cluster that share members, in that order."""

    earlier: Longs
    new: Longs
    size: Longs


def keep_ids(
    labels: NDArray[np.integer], earlier: Earlier, next_id: int = 0, taken: Longs = NO_IDS
) -> LastingIds:
    """Ids for the clusters in `labels`, which are numbered from 0.

    An earlier id goes to the cluster with which it shares most members: the largest overlap
    first, ties by the smallest id and then by the smallest label. Any other cluster gets an id
    from `next_id` on that is above all earlier ones and is not `taken`. The cost is one sort.

    >>> earlier = Earlier.of(np.array([7, 7, 3, 3]), np.array([0, 1, 2, 3, -1]))
    >>> kept = keep_ids(np.array([1, 1, -1, -1, 0]), earlier)
    >>> kept.ids.tolist(), [CHANGES[change] for change in kept.changes.change]
    ([8, 7], ['gone', 'same', 'new'])
    """
    sizes = np.bincount(labels + 1)[1:]
    overlaps = _overlaps(labels, len(sizes), earlier)
    heir, parent = np.full(len(earlier.ids), -1), np.full(len(sizes), -1)
    _match(np.argsort(-overlaps.size, kind="stable"), overlaps, heir, parent)

    next_id = max(next_id, int(earlier.ids.max(initial=NOISE)) + 1)
    count = int(np.count_nonzero(parent < 0))
    unused = next_id + np.arange(count + len(taken))
    unused = unused[~np.isin(unused, taken)][:count]
    ids = np.append(earlier.ids, NOISE)[parent]
    ids[parent < 0] = unused
    next_id = int(unused[-1]) + 1 if count else next_id
    return LastingIds(ids, next_id, _changes(earlier, ids, sizes, overlaps))


def _overlaps(labels: NDArray[np.integer], count: int, earlier: Earlier) -> _Overlaps:
    """Noise is counted as one more cluster on each side, and then dropped."""
    pair = (earlier.of_row + 1).astype(np.int64) * (count + 1) + (labels + 1)
    if (len(earlier.ids) + 1) * (count + 1) <= 4 * len(labels):
        tally = np.bincount(pair)
        pairs = np.flatnonzero(tally)
        sizes = tally[pairs]
    else:
        pairs, sizes = np.unique(pair, return_counts=True)
    old, new = np.divmod(pairs, count + 1)
    clustered = (old > 0) & (new > 0)
    return _Overlaps(old[clustered] - 1, new[clustered] - 1, sizes[clustered])


@kernel
def _match(order: Longs, overlaps: _Overlaps, heir: Longs, parent: Longs) -> None:
    for pair in order:
        old, new = overlaps.earlier[pair], overlaps.new[pair]
        if heir[old] < 0 and parent[new] < 0:
            heir[old], parent[new] = new, old


def _changes(earlier: Earlier, ids: Longs, sizes: Longs, overlaps: _Overlaps) -> Changes:
    cluster = np.union1d(earlier.ids, ids)
    old_entry, new_entry = cluster.searchsorted(earlier.ids), cluster.searchsorted(ids)
    size_before, size, stayed = np.zeros((3, len(cluster)), np.int64)
    size_before[old_entry], size[new_entry] = earlier.sizes, sizes
    giver, taker = old_entry[overlaps.earlier], new_entry[overlaps.new]
    moved = giver != taker
    stayed[giver[~moved]] = overlaps.size[~moved]

    giver, taker = giver[moved], taker[moved]
    links = np.unique(np.append(giver * len(cluster) + taker, taker * len(cluster) + giver))
    entry, other = np.divmod(links, max(len(cluster), 1))
    related_start = entry.searchsorted(np.arange(len(cluster) + 1))
    has_related = np.diff(related_start) > 0
    joined, left = size - stayed, size_before - stayed
    change = np.select(
        [size_before == 0, size == 0, joined + left > 0],
        [np.where(has_related, _SPLIT, _NEW), np.where(has_related, _MERGED, _GONE), _CHANGED],
        _SAME,
    )
    return Changes(cluster, change, size, joined, left, related_start, cluster[other])
