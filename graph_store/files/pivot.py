"""Values that a file lists one by one, each with its row and its name, as columns."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from densigraph.graph_store.files.rows import check_empty_cells
from densigraph.graph_store.files.source import check_width


class Group(NamedTuple):
    """The values of one name."""

    name: str
    places: np.ndarray
    """Where they are among all values, in the file's order."""
    rows: np.ndarray

    def repeated_row(self) -> int | None:
        """A row that has more than one of them."""
        counts = np.bincount(self.rows)
        return int(counts.argmax()) if counts.max() > 1 else None


def groups(rows: np.ndarray, names: pa.Array, row_count: int) -> Iterator[Group]:
    """The values of each name, in the order that the names first appear."""
    encoded = names.dictionary_encode()
    check_width(len(encoded.dictionary))
    check_empty_cells(row_count, len(encoded.dictionary), len(rows))
    codes = np.asarray(encoded.indices).astype(np.uint16)  # which numpy sorts in linear time
    places = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    for name, own in zip(encoded.dictionary.to_pylist(), places, strict=False):
        yield Group(name, own, rows[own])


def spread(values: pa.Array, rows: np.ndarray, row_count: int) -> pa.Array:
    """A column with each value in its row, and null in the other rows."""
    places = np.full(row_count, -1)
    places[rows] = np.arange(len(rows))
    return values.take(pa.array(places, mask=places < 0))
