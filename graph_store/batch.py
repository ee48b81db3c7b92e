"""A user's table, checked and split into ids, labels and properties."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData, TooLarge
from densigraph.graph_store.values import (
    MAX_OFFSET,
    first_row,
    normalise,
    offsets_needed,
    type_name,
)

ID, LABELS, FROM, TO, LABEL = "_id", "_labels", "_from", "_to", "_label"
LABELS_TYPE = pa.list_(pa.string())
MAX_NAME_LENGTH = 1024
MAX_ID_BYTES = 8192
"""For new ids. Those that an earlier release stored may be longer."""

_TITLE = re.compile(r"\w[\w.-]{0,127}")


def check_title(name: str, kind: str) -> None:
    """Refuse what cannot be the name of a `kind`, "graph" or "model"."""
    if not _TITLE.fullmatch(name):
        raise InvalidData(
            f"{name[:150]!r} cannot name a {kind}. Use 1 to 128 letters, digits, '_', '-' "
            "and '.', and do not start with '-' or '.'."
        )


def check_new_ids(ids: pa.Array) -> None:
    """Refuse an id that is too long. Each edge of a node repeats its id when it is read."""
    if row := first_row(pc.greater(pc.binary_length(ids), MAX_ID_BYTES)):
        raise TooLarge(
            f"The id that starts {ids[row - 1].as_py()[:40]!r} is longer than {MAX_ID_BYTES:,} "
            "bytes. Keep long text in a property, and take the ids from another column."
        )


def check_names(names: Iterable[str], reserved: Iterable[str], owner: str) -> None:
    """Refuse what cannot be the name of a property of an `owner`, "node" or "edge"."""
    for name in names:
        if name in reserved:
            raise InvalidData(
                f"{name!r} cannot be set as a property of this {owner}. Nodes have {ID} and "
                f"{LABELS}; edges have {FROM}, {TO} and {LABEL}."
            )
        if not 0 < len(name) <= MAX_NAME_LENGTH or "\0" in name or not is_text(name):
            raise InvalidData(
                f"{name[:50]!r} cannot name a property: a name is text of 1 to "
                f"{MAX_NAME_LENGTH} characters, without NUL."
            )


def is_text(string: str) -> bool:
    """Whether a string is free of lone surrogates, which JSON can carry and UTF-8 cannot."""
    return string.encode(errors="ignore").decode() == string


def columns_of(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    columns = dict(zip(table.column_names, table.columns, strict=True))
    if len(columns) < table.num_columns:
        [(name, _)] = Counter(table.column_names).most_common(1)
        raise InvalidData(f"Two columns are named {name!r}. Rename one.")
    return columns


def id_values(name: str, values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Ids as strings or int64, and null where a row has none."""
    if pa.types.is_uint64(values.type):
        values = values.cast(pa.string())
    values = normalise(name, values)
    if pa.types.is_floating(values.type):  # Data frames make floats of integers with gaps.
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**53))
        if row := first_row(pc.invert(whole)):
            raise InvalidData(
                f"{name} in row {row} is the float {values[row - 1]}. "
                "An id is a string or an integer."
            )
        return values.cast(pa.int64())
    if pa.types.is_integer(values.type):
        return values
    values = _strings(name, values, "An id is a string or an integer")
    if row := first_row(pc.equal(values, "")):
        raise InvalidData(f"{name} in row {row} is empty. An id has at least one character.")
    return values


def edge_ends(columns: dict[str, pa.ChunkedArray]) -> pa.Array:
    """Remove the ends from the columns, and return their ids: all sources, then all targets."""
    ends = []
    for name in (FROM, TO):
        if name not in columns:
            raise InvalidData(
                f"The edges have no {name} column. Each edge needs {FROM} and {TO}; "
                "fromColumn and toColumn can name other columns for them."
            )
        ends.append(id_values(name, columns.pop(name)))
        if ends[-1].null_count:
            raise InvalidData(f"The edge in row {first_row(ends[-1].is_null())} has no {name}.")
    if ends[0].type != ends[1].type:
        ends = [end.cast(pa.string()) for end in ends]
    if sum(map(offsets_needed, ends)) > MAX_OFFSET:
        raise TooLarge("These edges' ids take more than 2 GiB. Send them in smaller batches.")
    return pa.concat_arrays(ends)


def _strings(name: str, values: pa.Array, rule: str) -> pa.Array:
    if values.type not in (pa.string(), pa.int64(), pa.null()):
        row = first_row(values.is_valid())
        raise InvalidData(f"{name} in row {row} has the type {type_name(values.type)}. {rule}.")
    return values.cast(pa.string())


def single_labels(name: str, values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One label for each row, or null. The empty string is no label."""
    values = _strings(name, normalise(name, values), "A label is a string")
    empty = pc.equal(values, "")
    return pc.if_else(empty, None, values) if empty.true_count else values


def label_lists(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The distinct labels of each row, or null for none. A lone string is one label."""
    values = normalise(LABELS, values)
    if pa.types.is_list(values.type):
        rows, labels = np.asarray(pc.list_parent_indices(values)), values.flatten()
    else:
        rows, labels = np.arange(len(values)), values
    return grouped_labels(rows, single_labels(LABELS, labels), len(values))


def grouped_labels(rows: np.ndarray, labels: pa.Array, size: int) -> pa.Array:
    """For each of `size` rows, the distinct labels paired with it, in their order, or null."""
    if labels.null_count:
        rows, labels = rows[np.asarray(labels.is_valid())], labels.drop_null()
    if not (rows[1:] > rows[:-1]).all():
        codes = np.asarray(labels.dictionary_encode().indices)
        _, first = np.unique(rows.astype(np.int64) << 32 | codes, return_index=True)
        first = first[np.lexsort((first, rows[first]))]
        rows, labels = rows[first], labels.take(first)
    counts = np.bincount(rows, minlength=size)
    offsets = pa.array(np.append(0, counts.cumsum()), pa.int32())
    return pa.ListArray.from_arrays(offsets, labels, mask=pa.array(counts == 0))
