"""Finding node ids among those of a model, which are sorted."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.algorithms.arrays import Longs, Rows
from densigraph.algorithms.models.texts import Texts, merge_places


def places_of(known: pa.Array, wanted: pa.Array) -> Longs:
    """The place of each wanted id in `known`, or -1, by bisection. A null is nowhere."""
    if not len(known):
        return np.full(len(wanted), -1)
    wanted = wanted.fill_null("")
    places = np.asarray(pc.search_sorted(known, wanted), np.int64).clip(max=len(known) - 1)
    return np.where(np.asarray(pc.equal(known.take(places), wanted)), places, -1)


def places_of_sorted(known: pa.Array, wanted: pa.Array) -> Rows:
    """The same for ids that are sorted too, in one pass over both."""
    return merge_places(_texts(known), _texts(wanted))


def _texts(ids: pa.Array) -> Texts:
    _, offsets, data = ids.buffers()
    start = np.frombuffer(offsets, np.int32, len(ids) + 1, 4 * ids.offset)
    return Texts(start, np.frombuffer(data or b"", np.uint8))
