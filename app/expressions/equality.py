"""Equal values as equal integers, on which joins and searches of lists are done."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from densigraph.app.expressions import database, values
from densigraph.app.expressions.limits import Limits
from densigraph.app.expressions.values import DURATION, FLOAT, INTEGER, NULL

Codes = NDArray[np.int64]


def is_hashable(type: pa.DataType) -> bool:
    """Whether Arrow can compare values of this type. DuckDB compares the others."""
    return type not in (NULL, DURATION) and not values.is_nested(type)


def hashed(array: pa.Array) -> pa.Array:
    """The values as a hash table needs them: -0.0 equals 0.0, but would hash apart."""
    return pc.add(array, 0.0) if array.type == FLOAT else array


def codes(sought: pa.Array, among: pa.Array, limits: Limits) -> tuple[Codes, Codes]:
    """A small number for each value of two arrays of one type, equal just where the values are.

    Null gets -1, as may a value of `among` that is not sought.
    """
    if not is_hashable(sought.type):
        both = pa.concat_arrays([sought, among])
        rank = "CASE WHEN c0 IS NOT NULL THEN dense_rank() OVER (ORDER BY c0) END"
        batch = [both, pa.array(np.arange(len(both)))]
        [ranks] = database.select(f"SELECT {rank} FROM t ORDER BY c1", [batch], [INTEGER], limits)
        return values.numbers(ranks)[: len(sought)], values.numbers(ranks)[len(sought) :]
    encoded = hashed(sought).dictionary_encode()
    found = pc.index_in(hashed(among), value_set=encoded.dictionary)
    return values.numbers(encoded.indices.cast(INTEGER)), values.numbers(found.cast(INTEGER))


def row_codes(
    sought: Sequence[pa.Array], among: Sequence[pa.Array], limits: Limits
) -> tuple[Codes, Codes]:
    """`codes` for rows of several columns. A row with a null in it gets -1."""
    left, right = codes(sought[0], among[0], limits)
    for one, other in zip(sought[1:], among[1:], strict=True):
        more_left, more_right = codes(one, other, limits)
        left, right = codes(_paired(left, more_left), _paired(right, more_right), limits)
    return left, right


def _paired(first: Codes, second: Codes) -> pa.Array:
    return pa.array(first << 32 | second, mask=(first < 0) | (second < 0))
