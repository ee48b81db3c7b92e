"""Literals and parameters, which are Python's values, as Arrow arrays."""

from datetime import datetime
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from densigraph.app.expressions import values
from densigraph.app.expressions.errors import QueryError
from densigraph.app.expressions.limits import Limits
from densigraph.app.expressions.values import BOOLEAN, FLOAT, INTEGER, STRING, TIME
from densigraph.graph_store.values import untagged

_TYPES = {bool: BOOLEAN, int: INTEGER, float: FLOAT, str: STRING, datetime: TIME}
_TYPES |= {list: pa.list_(pa.null()), dict: pa.struct([])}


def array_of(items: list[Any], limits: Limits, at: int, depth: int = 0) -> pa.Array:
    """The items as one array. Maps get all the keys that any has, and null for those they lack."""
    limits.hold(16 * len(items))
    kinds = set(map(type, items)) - {NoneType}
    if dict in kinds and isinstance(untagged(next(filter(None, items), None)), datetime):
        items = untagged(items)
        kinds = set(map(type, items)) - {NoneType}
    types = [type for kind, type in _TYPES.items() if kind in kinds]
    common = values.common(types, "make a list that mixes", at)
    if not values.is_nested(common):
        return _scalars(items, common, at)
    values.check_nesting(depth + 1, at)
    nulls = pa.array([item is None for item in items]) if None in items else None
    if values.is_list(common):
        lists = [item or () for item in items]
        flat = array_of(list(chain.from_iterable(lists)), limits, at, depth + 1)
        return values.list_array(np.fromiter(map(len, lists), np.int64), flat, nulls)
    maps = [item or {} for item in items]
    keys = list(dict.fromkeys(chain.from_iterable(maps)))
    values.check_keys(keys, at)
    limits.hold(16 * len(maps) * len(keys))
    fields = {key: array_of([map.get(key) for map in maps], limits, at, depth + 1) for key in keys}
    return values.map_array(fields, len(items), nulls)


def _scalars(items: list[Any], type: pa.DataType, at: int) -> pa.Array:
    try:
        return values.without_nan(pa.array(items, type))
    except (OverflowError, pa.ArrowInvalid):
        message = "This number does not fit in 64 bits, or is an integer too long for a float."
        raise QueryError(message, at) from None
    except UnicodeError:
        raise QueryError("This string holds half a surrogate pair.", at) from None
