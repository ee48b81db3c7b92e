"""Rows that are not in a graph, as the numbers that a fit's encoding takes."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pyarrow as pa

from densigraph.algorithms.arrays import Longs
from densigraph.app.schema.errors import Refusal
from densigraph.app.spaces.encoding import Encoding
from densigraph.app.spaces.features import Block, Feature, vectors_of
from densigraph.graph_store.values import parsed_times, type_name

_KEY = "nodes"


def encoded(encoding: Encoding, columns: Mapping[str, pa.Array], rows: Longs) -> Block:
    """The features of ascending `rows`, not yet rescaled, with any gaps filled as in the fit."""
    blocks = [_block(feature, columns[feature.name], rows) for feature in encoding.features]
    return encoding.filled(blocks[0] if len(blocks) == 1 else np.hstack(blocks, dtype=np.float64))


def _block(feature: Feature, column: pa.Array, rows: Longs) -> Block:
    values = column if len(rows) == len(column) else column.take(rows)
    if values.null_count == len(values):
        return np.full((len(values), feature.width), np.nan)
    if feature.kind != "vector":
        return feature.numbers(_as_fitted(feature, values), _KEY)
    if not pa.types.is_list(values.type):
        raise Refusal(
            f"nodes: {feature.name!r} holds {type_name(values.type)} values, and the model was "
            f"fitted on lists of {feature.width:,} numbers.",
            field=_KEY,
        )
    each = np.arange(len(rows), dtype=np.int32)
    block = vectors_of(values, feature.name, _KEY, each, lambda at: f"nodes[{rows[at]}]")
    if block.shape[1] != feature.width:
        raise Refusal(
            f"nodes: the vectors in {feature.name!r} have {block.shape[1]:,} numbers, and those "
            f"of the model have {feature.width:,}.",
            field=_KEY,
        )
    return block


def _as_fitted(feature: Feature, values: pa.Array) -> pa.Array:
    """A few rows may be typed more narrowly than many were, and JSON has no timestamps."""
    if feature.kind == "category" and values.type in (pa.int64(), pa.bool_()):
        return values.cast(pa.string())
    if feature.kind == "time" and values.type == pa.string():
        with suppress(pa.ArrowException):
            return values if (times := parsed_times(values)) is None else times
    return values
