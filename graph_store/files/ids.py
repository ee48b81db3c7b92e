"""Ids in a text table that were not meant as they are spelled, and would split a node in two."""

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import cells, names
from densigraph.graph_store.files.sheet import Sheet


def with_plain_ids(table: pa.Table, sheet: Sheet, notes: list[str]) -> pa.Table:
    """The `table` that was made of `sheet`, with no stray spaces around ids and 2 for 2.0."""
    if sheet.delimiter is None or not len(table):
        return table
    ids = {name: table[name] for name in names.ID_COLUMNS if name in table.column_names}
    if sheet.may_be_padded:
        ids = {name: _trimmed(name, column, notes) for name, column in ids.items()}
    # A data frame writes whole numbers as floats once their column has had a gap.
    floats = [name for name, column in ids.items() if cells.all_match(column, r"^-?\d+\.0$")]
    may_be_ours = len(floats) == len(ids) and ids.keys() <= set(sheet.table.column_names)
    whole = (cells.all_match(column, r"^-?\d+(\.0)?$") for column in ids.values())
    if floats and not may_be_ours and all(whole) and all(not ids[n].null_count for n in floats):
        notes.append(f"Read ids such as {ids[floats[0]][0].as_py()!r} as whole numbers.")
        ids |= {name: pc.utf8_slice_codeunits(ids[name], 0, -2) for name in floats}
    for name, column in ids.items():
        table = table.set_column(table.column_names.index(name), name, column)
    return table


def _trimmed(name: str, ids: pa.ChunkedArray, notes: list[str]) -> pa.ChunkedArray:
    trimmed = pc.utf8_trim(ids, " ")
    row = pc.index(pc.not_equal(trimmed, ids), True).as_py()
    if row < 0:
        return ids
    stray = f"{ids[row].as_py()[:80]!r} in row {row + 1}"
    if name == "_id" and len(trimmed.unique()) < len(ids.unique()):
        raise InvalidData(
            f"Some ids differ only by the spaces around them, and the first with any is {stray}. "
            "Say with the `trim` option whether those are padding (true) or part of it (false)."
        )
    notes.append(f"Dropped the spaces around ids such as {stray}. `trim` as false keeps them.")
    return trimmed
