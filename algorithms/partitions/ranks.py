"""Each row's place in the order of all ids, by a sample sort. Ties are broken by these keys."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Longs
from densigraph.algorithms.partitions.exchange import Exchange, Scratch
from densigraph.algorithms.partitions.pieces import Ids, Piece
from densigraph.algorithms.workers import Workers

_SAMPLE = 64


class Keys(NamedTuple):
    """Distinct numbers for all rows: their ranks by id, or with no `ranks` their row numbers."""

    starts: Longs
    """The number of each piece's first row, and then the count of all rows."""
    ranks: Exchange | None = None

    @classmethod
    def by_row(cls, pieces: Sequence[Piece]) -> "Keys":
        return cls(np.cumsum([0, *(piece.size for piece in pieces)]))

    def of_piece(self, number: int) -> Longs:
        keys = np.arange(*self.starts[number : number + 2], dtype=np.int64)
        if self.ranks:
            records = self.ranks.receive(number)
            keys[records["row"]] = records["rank"]
        return keys


def keys_by_id(pieces: Sequence[Piece], scratch: Scratch, workers: Workers) -> Keys | None:
    """The rows' ranks by id, or None if an id is missing or repeated."""
    numbers, count = range(len(pieces)), len(pieces)
    found = workers.phase("sampling ids", 0, 0.3).spread(_sample, pieces, (), numbers)
    if len(samples := [sample for sample in found if sample is not None]) < count:
        return None
    sample = np.sort(np.concatenate(samples))
    bounds = sample[np.arange(1, count) * len(sample) // count]
    fields = np.dtype([("id", sample.dtype), ("piece", np.int32), ("row", np.int32)])
    dealt = scratch.exchange("ids", fields, count, count)
    dealing = workers.phase("dealing ids", 0.3, 0.6)
    sizes = np.sum(dealing.spread(_deal, pieces, (bounds, dealt), numbers), axis=0)
    starts = np.cumsum([0, *sizes])
    fields = np.dtype([("row", np.int32), ("rank", np.int64)])
    ranks = scratch.exchange("ranks", fields, count, count)
    distinct = workers.phase("sorting ids", 0.6, 1).spread(_rank, starts, (dealt, ranks), numbers)
    return Keys.by_row(pieces)._replace(ranks=ranks) if all(distinct) else None


def _sample(pieces: Sequence[Piece], number: int) -> Ids | None:
    """A repeat is caught here if it can be, before it could flood one range."""
    if (ids := pieces[number].ids()) is None:
        return None
    ids = np.sort(ids)
    return None if (ids[1:] == ids[:-1]).any() else ids[:: len(ids) // _SAMPLE + 1].copy()


def _deal(pieces: Sequence[Piece], bounds: Ids, dealt: Exchange, number: int) -> Longs:
    ids = pieces[number].ids()
    assert ids is not None
    receiver = bounds.searchsorted(ids)
    dealt.send(number, receiver, id=ids, piece=number, row=np.arange(len(ids)))
    return np.bincount(receiver, minlength=len(pieces))


def _rank(starts: Longs, dealt: Exchange, ranks: Exchange, number: int) -> bool:
    records = dealt.receive(number)
    records = records.take(np.argsort(records["id"]))
    rank = np.arange(*starts[number : number + 2])
    ranks.send(number, records["piece"], row=records["row"], rank=rank)
    return not (records["id"][1:] == records["id"][:-1]).any()
