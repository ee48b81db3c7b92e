"""The row of totals that ends a table made in a spreadsheet."""

import re
from math import isclose

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import names
from densigraph.graph_store.files.cells import typed
from densigraph.graph_store.files.dialect import NUMBER

_TOTAL = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|gesamt):?", re.IGNORECASE)


def ends_in_totals(table: pa.Table) -> bool:
    """Whether the last row says "Total", and each of its numbers is the sum of its column."""
    if len(table) < 3 or set(names.ID_COLUMNS) & set(table.column_names):
        return False
    if not any(
        _TOTAL.fullmatch((column[-1].as_py() or "").strip()) for column in table.columns[:3]
    ):
        return False
    addends = [
        max(_addends(typed(column, mark)) for mark in ".,")
        for column in table.columns
        if NUMBER.fullmatch(re.sub(r"[\s()'’]", "", column[-1].as_py() or ""))
    ]
    sums = [count for count in addends if count >= 0]
    if len(sums) < min(2, len(addends)) or not sums:
        return False
    if len(sums) < len(addends) or max(sums) < 2:
        raise InvalidData(
            "The last row says that it is a total, but its numbers leave that in doubt. "
            "Say whether to leave it out with the `totals` option."
        )
    return True


def _addends(numbers: pa.ChunkedArray) -> int:
    """How many numbers other than 0 the last is the sum of, or -1 if it is not their sum."""
    if numbers.type not in (pa.int64(), pa.float64()):
        return -1
    tolerance = 1e-4 if numbers.type == pa.float64() else 0  # fractions are shown rounded
    total = pc.sum(numbers[:-1], min_count=0).as_py()
    if not isclose(numbers[-1].as_py(), total, rel_tol=tolerance, abs_tol=tolerance / 1e5):
        return -1
    return int(pc.sum(pc.not_equal(numbers[:-1], 0), min_count=0).as_py())
