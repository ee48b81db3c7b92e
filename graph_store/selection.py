"""Chosen rows and columns of a graph's nodes or edges, which are built only when asked for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.batch import LABELS
from densigraph.graph_store.column import CELL_BYTES, Column, Keys, Rows
from densigraph.graph_store.members import NodeSet
from densigraph.graph_store.values import MAX_OFFSET, value_bytes, widened

BATCH_BYTES = 4 << 20
_SHORT_ID_BYTES = 40
"""Up to here, the longest id is a close enough bound for all."""


@dataclass(frozen=True, eq=False)
class Selection:
    """A table that is not yet built. Building it costs about what it holds."""

    keys: Keys
    """The key of each row's node or edge."""
    columns: Mapping[str, Column]
    types: Mapping[str, pa.DataType]
    """The chosen columns, in order."""
    built_in: frozenset[str]
    """The columns that are not properties."""
    nodes: NodeSet
    ends: Mapping[str, Rows] = field(default_factory=dict)
    """For `_from` and `_to`, where they are chosen, the row of each edge's node."""

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def names(self) -> list[str]:
        return list(self.types)

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema(self.types)

    @cached_property
    def nbytes(self) -> int:
        """About how much memory `table` takes, at most."""
        empty_types = {self.types[name] for name in self._empty}
        held = (name for name in self.types if name not in self._empty)
        return 8 * len(self) * len(empty_types) + sum(map(self._column_bytes, held))

    def without_empty(self) -> "Selection":
        """The same rows, without the properties that none of them has."""
        types = {name: kind for name, kind in self.types.items() if name not in self._empty}
        return replace(self, types=types)

    def column(self, name: str) -> pa.Array | pa.ChunkedArray:
        """One column's values. `_labels` is an empty list for a node with none."""
        if name in self.ends:
            return self._ids_at(self.ends[name])
        values = widened(self.columns[name].view(self.keys))
        if values.type != self.types[name]:  # Arrow breaks a list of nulls by any cast.
            values = values.cast(self.types[name])
        if name == LABELS and values.null_count:
            counts = np.asarray(pc.list_value_length(values).fill_null(0))
            return pa.ListArray.from_arrays(np.append(0, counts.cumsum()), values.flatten())
        return values

    def table(self) -> pa.Table:
        """All the rows. Columns that are null throughout share their memory."""
        nulls = {kind: pa.nulls(len(self), kind) for kind in map(self.types.get, self._empty)}
        arrays = [
            nulls[kind] if name in self._empty else self.column(name)
            for name, kind in self.types.items()
        ]
        return pa.Table.from_arrays(arrays, schema=self.schema)

    def batches(self, max_bytes: int = BATCH_BYTES) -> Iterator[pa.Table]:
        """The rows in order, as one or more tables of about `max_bytes`, or of one row."""
        step = max(1, max_bytes * len(self) // max(self.nbytes, 1))
        for start in range(0, max(len(self), 1), step):
            ends = {name: rows[start : start + step] for name, rows in self.ends.items()}
            part = replace(self, keys=self.keys[start : start + step], ends=ends)
            if len(part) > 1 and part.nbytes > 2 * max_bytes:  # These rows are above the average.
                yield from part.batches(max_bytes)
            else:
                yield part.table()

    @cached_property
    def _empty(self) -> frozenset[str]:
        """The properties that none of the rows has."""
        ascending = self.keys if (self.keys[1:] >= self.keys[:-1]).all() else np.sort(self.keys)
        properties = self.types.keys() - self.built_in
        return frozenset(name for name in properties if self.columns[name].lacks_all(ascending))

    def _column_bytes(self, name: str) -> int:
        if name not in self.ends:
            return self.columns[name].bytes_at(self.keys)
        if (longest := self.nodes.ids.largest_value_bytes) <= _SHORT_ID_BYTES:
            return (CELL_BYTES + longest) * len(self)
        return CELL_BYTES * len(self) + int(
            value_bytes(self.nodes.dense_ids, self.ends[name]).sum()
        )

    def _ids_at(self, rows: Rows) -> pa.ChunkedArray:
        """The ids of nodes, in one chunk unless their text might overflow it."""
        step = max(1, MAX_OFFSET // max(self.nodes.ids.largest_value_bytes, 1))
        parts = np.split(rows, range(step, len(rows), step))
        return pa.chunked_array([self.nodes.dense_ids.take(part) for part in parts])
