"""Writing values to a property, by the rules for types."""

from bisect import bisect_left
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa

from densigraph.graph_store.column import Column, Keys, Layer, Mask
from densigraph.graph_store.errors import InvalidData, TooLarge
from densigraph.graph_store.values import (
    MAX_OFFSET,
    TIMESTAMP,
    common_type,
    first_row,
    inexact_row,
    narrowed,
    offsets_needed,
    parsed_times,
    type_name,
    wide_type,
    widened,
)

MAX_PROPERTIES = 10_000
_RETYPING_COPIES = 2
"""The values that stay, and then the same in their new type."""
_TEXT_OF = {TIMESTAMP: pa.string(), pa.list_(TIMESTAMP): pa.list_(pa.string())}
"""The types of times, each with the type in which JSON carries them."""

Exist = Callable[[Keys], Mask]
Reserve = Callable[[int], object]
"""Told how many bytes a write is about to copy. It may wait for them, or raise to refuse."""


def written(
    properties: Mapping[str, Column],
    exist: Exist,
    keys: Keys,
    changes: Mapping[str, pa.Array],
    reserve: Reserve,
    *,
    nulls_remove: bool,
) -> dict[str, Column]:
    """The properties after giving each key its storable values. A key's last value stands."""
    result = dict(properties)
    for name, values in changes.items():
        column = result.get(name, Column())
        values = as_held(column, values)
        layer = Layer(keys, values)
        layer = layer if nulls_remove else layer.without_nulls()
        if not len(layer):
            continue
        held = layer.values
        if column.layers and column.type != wide_type(values.type):
            column = _retyped(name, column, exist, layer.keys, values, reserve)
            if column.layers:
                held = held.cast(column.type)
        layer = Layer.of(layer.keys, narrowed(held, column.stored_type))
        if widening := column.widening_bytes(layer):
            reserve(widening)
        result[name] = put(name, column, layer)
        if not result[name].layers:
            del result[name]
    if len(result) > MAX_PROPERTIES:
        result = {name: column for name, column in result.items() if column.has_any(exist)}
    if len(result) > MAX_PROPERTIES:
        raise TooLarge(
            f"Nodes, and edges, may have {MAX_PROPERTIES:,} different properties. "
            "Put the numbers of a vector in one list."
        )
    return result


def as_held(column: Column, values: pa.Array) -> pa.Array:
    """The values, with ISO text as timestamps if the column holds timestamps."""
    if _TEXT_OF.get(column.type) == values.type and (times := parsed_times(values)) is not None:
        return times
    return values


def put(name: str, column: Column, layer: Layer) -> Column:
    """`Column.put`, unless the column would no longer fit in one array."""
    layers = (*column.layers, layer)
    if sum(part.nbytes for part in layers) > MAX_OFFSET and (
        sum(offsets_needed(part.values) for part in layers) > MAX_OFFSET
    ):
        raise TooLarge(f"{name!r} would exceed {MAX_OFFSET:,} bytes of text or list elements.")
    return column.put(layer)


def _retyped(
    name: str, column: Column, exist: Exist, keys: Keys, values: pa.Array, reserve: Reserve
) -> Column:
    """The column in a type that holds the new values too. Only old values that stay count."""

    def stay(old: Keys) -> Mask:
        return exist(old) & ~np.isin(old, keys)

    def staying() -> Layer:
        reserve(
            _RETYPING_COPIES * sum(each.wide_bytes + each.keys.nbytes for each in column.layers)
        )
        old = column.flat()
        return old.only(stay(old.keys))

    if pa.types.is_null(values.type):
        return column
    replaced = len(column.layers) == 1 and column.layers[0].covers(keys)
    if replaced or not column.has_any(stay):
        return Column()
    if _TEXT_OF.get(values.type) == column.type:
        old = staying()
        if (times := parsed_times(old.values)) is not None:
            return Column([Layer(old.keys, times)])
    values = widened(values)
    kind = common_type(column.type, values.type)
    if _TEXT_OF.get(column.type) == values.type:
        raise InvalidData(
            f"Property {name!r} holds {type_name(column.type)} values, but row "
            f"{_first_row_of_other_text(values)} gives it text that is not a time such as "
            "2026-12-02T09:30:00Z. Convert the value, or use another name."
        )
    if kind is None:
        raise InvalidData(
            f"Property {name!r} holds {type_name(column.type)} values, but row "
            f"{first_row(values.is_valid())} gives it a value of type {type_name(values.type)}. "
            "A property has one type: convert the value, or use another name."
        )
    if row := inexact_row(values, kind):
        raise InvalidData(
            f"Property {name!r} holds floats, but row {row} gives it an integer beyond 2^53, "
            "which a float may round. Send it as a float, or use another name."
        )
    if kind == column.type:
        return column
    old = staying()
    if inexact_row(old.values, kind):
        raise InvalidData(
            f"Row {first_row(values.is_valid())} would turn property {name!r} into floats, but it "
            "holds integers beyond 2^53, which a float may round. Use another name."
        )
    return Column([Layer(old.keys, old.values.cast(kind))])


def _first_row_of_other_text(text: pa.Array) -> int:
    """The first row, from 1, that is not an ISO time. Arrow tells only that there is one."""
    return bisect_left(range(len(text)), True, key=lambda rows: parsed_times(text[:rows]) is None)
