"""Types for columns of text.

A column takes a type only if every cell has it, so no value is lost: one word among numbers
leaves the column text, and so do codes such as `007`.
"""

import re
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.dates import timestamps
from densigraph.graph_store.files.json_text import parse_json
from densigraph.graph_store.files.rows import column_of

Column: TypeAlias = pa.Array | pa.ChunkedArray
Columns: TypeAlias = Mapping[str, Column]

MISSING = frozenset(
    {"", "-", "–", "—", "?", ".", "\\N", "<NA>", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "NA", "na"}
    | {"N/A", "n/a", "NaN", "nan", "NAN", "null", "NULL", "None", "none", "NONE", "n.a.", "N.A."}
)
"""What stands for no value, in a column that is not text."""
KINDS = {pa.int64(): "long", pa.float64(): "double", pa.bool_(): "boolean", pa.string(): "string"}
"""The names that neo4j-admin, GraphML and GEXF have for our types."""
NUMBER = re.compile(r"[-+−]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][-+]?\d+)?")

_PROBE = 64
WRITTEN = {  # numbers as people write them, by decimal mark
    ".": r"^[-+]?(([1-9]\d{0,2}([,'’\x{a0}\x{202f}]\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$",
    ",": r"^[-+]?(([1-9]\d{0,2}([. '’\x{a0}\x{202f}]\d{3})+|\d+)(,\d*)?|,\d+)([eE][-+]?\d+)?$",
}
_ADDRESS = r"^(\d{1,3}\.){3}\d{1,3}$"
_CODE = rf"{_ADDRESS}|^0\d|^\+\d{{8}}|^\d{{3}} \d{{3}} \d{{3}}$"  # also postcodes and telephones
_MONTH = r"^(0?[1-9]|1[0-2])\.(19|20)\d\d$|^(19|20)\d\d\.(0[1-9]|1[0-2])$"  # 10.2020, 2024.10
_PAIR = r"^\([\d.]+(,\d+)+\)$"  # among other numbers, (1,2) is an accountant's -1.2
_LOSES_DIGITS = r"^[-+]?(\d{2,}|\d{15}[13579]\.0*)$|\d[eE]\+?([4-9]\d\d|3[1-9]\d|\d{4,})$"
_NAMES_CODES = re.compile(r"(?i:(^|[\W_])(id|code|sku|version))$|[a-z](Id|ID|Code|Version)$")


def typed_columns(columns: Columns, decimal: str, day_first: bool | None) -> dict[str, Column]:
    """Each column with its type."""

    def checked(name: str) -> Column:
        column = typed(columns[name], decimal, day_first)
        if column.type == pa.float64() and are_codes(name, columns[name]):
            return columns[name]
        if column.type == pa.int64() and all_match(without_missing(columns[name]), r"^\(\d+\)$"):
            return columns[name]  # area codes or footnotes, and no accountant's losses
        if column.type == pa.string() and all_match(without_missing(column), WRITTEN[decimal]):
            row = _first_match(column, r"^[-+]?[1-9]\d{15,}([.,]0*)?$")
            if row >= 0 and _first_match(column, re.escape(decimal)) >= 0:
                raise InvalidData(
                    f"Row {row + 1}: {name!r} has a whole number that cannot be stored exactly "
                    f"beside fractions. Head it {name}:string, or {name}:double to round it."
                )
        return column

    is_long = any(len(column) > 10_000 for column in columns.values())  # or threads only cost time
    with ThreadPoolExecutor(pa.cpu_count() if is_long else 1) as pool:
        return dict(zip(columns, pool.map(checked, columns), strict=True))


def typed(column: Column, decimal: str = ".", day_first: bool | None = None) -> Column:
    """Numbers, booleans, lists or timestamps if all the cells are; else the text as it is."""
    if decimal == "." and (numbers := _attempt(_plain_numbers, column)):
        return numbers
    values = without_missing(pc.utf8_trim_whitespace(column))
    if values.null_count == len(values):  # with no number beside it, NA may be Namibia
        return pa.nulls(len(column)) if all_match(column, r"^(|NaN|\\N|<NA>|#N/A)$") else column
    may_be_dates = all_match(_probe(values), r"\d[-/., ].*\d\d|[-/. ]\d.*\d{4}")
    return (
        (decimal == "." and _attempt(_plain_numbers, values))
        or _attempt(lambda cells: _written_numbers(cells, decimal), values)
        or (all_match(values, "^(?i:true|false)$") and values.cast(pa.bool_()))
        or _attempt(_lists, values)
        or (may_be_dates and timestamps(values, day_first))
        or column
    )


def without_missing(column: Column) -> Column:
    missing = pc.is_in(column, pa.array(MISSING, pa.string()))
    return pc.if_else(missing, None, column) if pc.any(missing).as_py() else column


def all_match(column: Column, pattern: str) -> bool:
    found = (pc.match_substring_regex(cells, pattern) for cells in (_probe(column), column))
    return all(pc.all(mask, min_count=0).as_py() for mask in found)


def stray_cell(column: Column) -> tuple[int, str] | None:
    """In a column of text that is mostly numbers, the row and text of a cell that is not."""
    values, number = without_missing(column), "|".join(WRITTEN.values())
    bare = _respelled(pc.replace_substring_regex(values, r"\p{Sc} ?| ?[%\p{Sc}]", ""))
    is_amount = pc.and_not(*(pc.match_substring_regex(bare, like) for like in (number, _CODE)))
    row = pc.index(pc.match_substring_regex(_respelled(values), number), False).as_py()
    return (row, values[row].as_py()) if row >= 0 and pc.mean(is_amount).as_py() > 0.5 else None


def decimal_mark(columns: Columns, delimiter: str) -> str:
    """The mark that some column can only be read with. `1,234` alone could be either."""
    chosen, doubts = ".", {}  # for each mark, a cell that makes it a doubtful choice
    for name, column in columns.items():
        if len(fits := _fitting_marks(cells := column[:_PROBE])) == 2:
            is_marked = pc.or_(*(pc.match_substring(column, mark) for mark in ".,"))
            fits = _fitting_marks(cells := without_missing(column.filter(is_marked)).drop_null())
        if fits == ".":
            return "."
        if fits == "," and (delimiter == ";" or _first_match(cells, "[.,]") >= 0):  # not 555 123
            chosen = ","
        if fits == ".," and len(cells):
            cell, where = cells[0].as_py(), f"{cells[0].as_py()!r} in column {name!r}"
            if "," in cell or delimiter == ";":
                doubts["."] = where
            # Thousands leave some numbers unmarked, whereas three decimals mark them all.
            if "." in cell and (delimiter == "," or all_match(without_missing(column), r"\.")):
                doubts[","] = where
    if chosen in doubts:
        raise InvalidData(
            f"{doubts[chosen]} could have a decimal mark or a thousands separator. "
            "Give the `decimal` option: '.' or ','."
        )
    return chosen


def _fitting_marks(cells: Column) -> str:
    """The decimal marks with which the cells are all amounts."""
    cells = without_missing(cells)
    if cells.null_count < len(cells) and all_match(cells, f"{_PAIR}|{_ADDRESS}|{_MONTH}"):
        return ""
    cells = _respelled(cells)
    return "".join(mark for mark, written in WRITTEN.items() if all_match(cells, written))


def _first_match(column: Column, pattern: str) -> int:
    return int(pc.index(pc.match_substring_regex(column, pattern), True).as_py())


def _probe(column: Column) -> Column:
    return (column.drop_null() if column.null_count else column)[:_PROBE]


def _attempt(reader: Callable[[Column], Column | None], column: Column) -> Column | None:
    """What `reader` makes of the column. Failing is slow, so the first cells are tried first."""
    with suppress(pa.ArrowInvalid, InvalidData):
        return reader(column) if len(column) <= _PROBE or reader(_probe(column)) else None
    return None


def _plain_numbers(column: Column) -> Column | None:
    """The numbers as programs write them, unless some would lose digits or be no number."""
    if column.null_count == len(column):
        return None
    has_zero = pc.or_(pc.starts_with(column, "0"), pc.starts_with(column, "-0"))
    if whole := _attempt(lambda cells: cells.cast(pa.int64()), column):  # it also takes 007, 0x1F
        return whole if all_match(column.filter(has_zero), "^-?0$") else None
    numbers = column.cast(pa.float64())
    may_be_code = pc.or_(pc.greater_equal(pc.abs(numbers), 2.0**53), has_zero)
    doubtful = column.filter(pc.and_(pc.equal(pc.floor(numbers), numbers), may_be_code))
    if pc.any(pc.is_nan(numbers)).as_py() or _first_match(doubtful, _LOSES_DIGITS) >= 0:
        return None
    return None if all_match(column, r"^\+?\d{8,}$") else numbers  # such as telephone numbers


def _written_numbers(column: Column, decimal: str) -> Column | None:
    is_no_amount = all_match(column, _PAIR if decimal == "." else _ADDRESS)
    if is_no_amount or not all_match(column := _respelled(column), WRITTEN[decimal]):
        return None
    for grouping in "., '’\xa0\u202f".replace(decimal, ""):
        column = pc.replace_substring(column, grouping, "")
    return _plain_numbers(pc.replace_substring(column, ",", "."))


def _respelled(column: Column) -> Column:
    """Digits in ASCII, and `-5` for `−5` and for an accountant's `(5)` or `5-`."""
    if not pc.all(pc.string_is_ascii(column)).as_py():
        column = pc.replace_substring(column, "−", "-")
        if _first_match(column, "[０-９]") >= 0:
            column = pc.utf8_normalize(column, "NFKC")
    column = pc.utf8_trim_whitespace(column)
    if pc.any(pc.or_(pc.ends_with(column, ")"), pc.ends_with(column, "-"))).as_py():
        return pc.replace_substring_regex(column, r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2")
    return column


def are_codes(name: str, column: Column) -> bool:
    """Whether fractions are versions or codes, whose spelling counts: `1.10` is not `1.1`."""
    if _NAMES_CODES.search(name) or all_match(column, r"^\d+(E\d+)?$"):  # such as 12E3
        return _first_match(column, r"^\d+(\.\d+0|[eE]\d+)$") >= 0
    if all_match(column, _MONTH):  # but the longitudes of one town may all be like 10.2020
        months = {min(cell.split("."), key=len) for cell in column.unique().drop_null().to_pylist()}
        return len(months) > 1 and _first_match(column, "^0|0$") >= 0
    may_be_versions = all_match(column, r"^\d{1,4}(\.[1-4]?\d)?$")  # unlike 1.05, 2.50 and -1.2
    spellings = set(column.unique().drop_null().to_pylist() if may_be_versions else ())
    short = (cell for cell in spellings if cell[-2:-1] == ".")
    counts_on = any(  # as 3.9, 3.10 and 3.8, 3.10, 3.11 do
        cell[:-1] + "10" in spellings and (cell[-1] == "9" or cell[:-1] + "11" in spellings)
        for cell in short
    )
    return counts_on or any("." in cell and cell + "0" in spellings for cell in spellings)


def _lists(column: Column) -> Column | None:
    """JSON lists, and vectors as numpy prints them or as tuples."""
    ends = (pc.and_(pc.starts_with(column, a), pc.ends_with(column, z)) for a, z in ("[]", "()"))
    if not any(pc.all(mask).as_py() for mask in ends):
        return None
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pc.any(pc.match_substring(column, '"')).as_py():
        return column_of("", [cell and parse_json(cell) for cell in column.to_pylist()])
    inside = pc.ascii_trim_whitespace(pc.utf8_slice_codeunits(column, 1, -1))
    inside = pc.if_else(pc.equal(inside, ""), None, inside)
    has_commas = pc.any(pc.match_substring(inside, ",")).as_py()
    lists = pc.split_pattern(inside, ",") if has_commas else pc.ascii_split_whitespace(inside)
    items = typed(pc.ascii_trim_whitespace(lists.values))
    if items.type == pa.string() or pa.types.is_list(items.type):
        return None
    return pa.ListArray.from_arrays(lists.offsets, items, mask=column.is_null())
