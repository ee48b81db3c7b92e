"""A row of totals at the foot of a table of text."""

import re
from math import isclose

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.cells import MISSING, typed

_TOTAL = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|gesamt|all):?", re.IGNORECASE)
_AMOUNT = re.compile(r"[-−+(]?[\d.,\s'’]+\)?")
_MAX_FOOTNOTES = 20
_MAX_COLUMNS = 8
"""How many columns of numbers are added up for a row that does not say Total."""


def without_totals(table: pa.Table, notes: list[str], *, is_told: bool) -> pa.Table:
    """The table without its totals and the footnotes below them. `is_told` that it has totals."""
    end = len(table)
    while end > max(len(table) - _MAX_FOOTNOTES, 1) and _may_be_footnote(_row(table, end - 1)):
        end -= 1
    are_totals, footnotes = _ends_in_totals(table[:end]), len(table) - end
    if not end or (are_totals is False and not is_told):
        return table
    shown = f"Row {end} ({', '.join(_row(table, end - 1))[:80]!r})"
    if not is_told and (footnotes or not are_totals):
        raise InvalidData(f"{shown} could be data or totals. Say which with the `totals` option.")
    if footnotes and are_totals is False:
        raise InvalidData(
            f"{shown} is the last with numbers, but they are no sums. To skip it or a line "
            "below it, give the line's start as the `comment` option."
        )
    below = f" So were its footnotes ({footnotes})." if footnotes else ""
    notes.append(f"{shown} was skipped: it holds the columns' totals.{below}")
    return table[: end - 1]


def _row(table: pa.Table, at: int) -> list[str]:
    return [(column[at].as_py() or "").strip() for column in table.columns]


def _may_be_footnote(cells: list[str]) -> bool:
    return "" in cells and not any(map(_AMOUNT.fullmatch, cells))


def _ends_in_totals(table: pa.Table) -> bool | None:
    """Whether the last row says Total and has each column's sum, or None if it may be totals."""
    last = _row(table, -1) if len(table) > 2 else []
    words = [cell for cell in last if cell not in MISSING and re.match(r"[^\W\d]", cell)]
    numeric = [table[at] for at, cell in enumerate(last) if _AMOUNT.fullmatch(cell)]
    is_labelled = any(map(_TOTAL.fullmatch, last[:3]))
    if not is_labelled and any(last[:1]) and not words:
        return False
    if not is_labelled and words:  # in any language, so only the sums can tell
        telling = list(filter(_stands_out, numeric[:_MAX_COLUMNS]))
        return None if len(telling) > 1 and list(map(_best_fit, telling)).count(2) > 1 else False
    fits = list(map(_best_fit, numeric))
    if sum(map(bool, fits)) < (1 if is_labelled and len(fits) == 1 else 2):
        return False
    return True if is_labelled and len(words) == 1 and min(fits) > 0 and max(fits) == 2 else None


def _stands_out(column: pa.ChunkedArray) -> bool:
    """Whether the last cell is worth checking as a sum. Unlike adding up, this is quick."""
    if len(column) == 3:  # such small tables add up by chance, as 1, 2, 3 does
        first, _, last = (re.sub("[^0-9]", "", cell or "")[:30] for cell in column.to_pylist())
        return len(last) > 1 and int(last) not in (2 * int(first or 0), 3 * int(first or 0))
    if len(column) < 1000:
        return True
    samples = (typed(column[-64:], mark) for mark in ".,")
    sizes = (it.drop_null().to_numpy() for it in samples if it.type in (pa.int64(), pa.float64()))
    return any(abs(size[-1]) > 2 * abs(size[:-1]).max(initial=0) for size in sizes)


def _best_fit(column: pa.ChunkedArray) -> int:
    return max(_fit(typed(column, mark)) for mark in ".,")


def _fit(numbers: pa.ChunkedArray) -> int:
    """2 if the last number is the sum of several above it, 1 if it may be a total, or else 0."""
    if numbers.type not in (pa.int64(), pa.float64()):
        return 0
    last, total = numbers[-1].as_py(), pc.sum(numbers[:-1], min_count=0).as_py()
    rounding = 1e-4 if numbers.type == pa.float64() else 0  # fractions are shown rounded
    if isclose(last, total, rel_tol=rounding, abs_tol=rounding / 1e5):
        return 2 if pc.sum(pc.not_equal(numbers[:-1], 0), min_count=0).as_py() > 1 else 1
    wholes = [total, total / 2] if len(numbers) > 4 else [total]  # subtotals count each row twice
    return int(any(isclose(last, whole, rel_tol=200 * rounding) for whole in wholes))
