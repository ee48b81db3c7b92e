"""The row of totals that ends a table made in a spreadsheet."""

import re
from math import isclose

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import names
from densigraph.graph_store.files.cells import MISSING, typed
from densigraph.graph_store.files.dialect import NUMBER

_TOTAL = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|gesamt|all):?", re.IGNORECASE)


def without_totals(table: pa.Table, given: bool | None, notes: list[str]) -> pa.Table:
    if not (_ends_in_totals(table) if given is None else given):
        return table
    notes.append("Skipped the last row: it holds the columns' totals.")
    return table[:-1]


def _ends_in_totals(table: pa.Table) -> bool:
    """Whether the last row has only the word Total, and the sums of the columns."""
    if len(table) < 3 or not table.columns or set(names.ID_COLUMNS) & set(table.column_names):
        return False
    last = [(column[-1].as_py() or "").strip() for column in table.columns]
    is_labelled = any(map(_TOTAL.fullmatch, last[:3]))
    numeric = [bool(NUMBER.fullmatch(re.sub(r"[\s()'’]", "", cell))) for cell in last]
    words = [cell for cell, number in zip(last, numeric, strict=True) if not number]
    words = [word for word in words if word not in MISSING and re.search(r"[^\W\d]", word)]
    if not is_labelled and (last[0] or words or sum(numeric) < 2):
        return False
    fits = [
        max(_fit(typed(table[at], mark)) for mark in ".,") for at in range(len(last)) if numeric[at]
    ]
    if not fits or sum(map(bool, fits)) < min(2, len(fits)):
        return False
    if not is_labelled or len(words) > 1 or min(fits) == 0 or max(fits) == 1:
        raise InvalidData(
            "The last row looks like a total, but its cells leave that in doubt. "
            "Say whether to leave it out with the `totals` option."
        )
    return True


def _fit(numbers: pa.ChunkedArray) -> int:
    """2 if the last number is the sum of several above it, 1 if it may be a total, or else 0."""
    if numbers.type not in (pa.int64(), pa.float64()):
        return 0
    last, total = numbers[-1].as_py(), pc.sum(numbers[:-1], min_count=0).as_py()
    rounding = 1e-4 if numbers.type == pa.float64() else 0  # fractions are shown rounded
    if isclose(last, total, rel_tol=rounding, abs_tol=rounding / 1e5):
        return 2 if pc.sum(pc.not_equal(numbers[:-1], 0), min_count=0).as_py() > 1 else 1
    has_subtotals = len(numbers) > 4 and isclose(2 * last, total, rel_tol=rounding)
    return int(has_subtotals or isclose(last, total, rel_tol=200 * rounding))
