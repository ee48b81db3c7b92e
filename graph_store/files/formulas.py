"""The `'` that keeps a cell of our CSV from running as a formula in a spreadsheet."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.files import names
from densigraph.graph_store.files.sheet import Sheet

FORMULA = r"[' ]*[=+\-@\t\r]"
"""How a cell starts that a spreadsheet would run."""

_EXPORTED = {*names.ID_COLUMNS, "nodeId", "cluster"}
"""A table with one of these columns may be our own."""


def unguarded(sheet: Sheet) -> Sheet:
    """The sheet without the `'` before its formulas, if it is like our exports."""
    table = sheet.table
    if not _EXPORTED & set(table.column_names):
        return sheet
    columns = [pc.replace_substring_regex(column, f"^'({FORMULA})", r"\1") for column in table]
    plain = pa.table(columns, [re.sub(f"^'(?={FORMULA})", "", name) for name in table.column_names])
    return sheet if plain.equals(table) else sheet._replace(table=plain, may_be_padded=False)
