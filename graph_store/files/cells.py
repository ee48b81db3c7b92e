"""Types for columns of text.

A column takes a type only if every cell has it, so no value is lost: one word among numbers
leaves the column text, and so do codes such as `007`.
"""

import re
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.dates import timestamps
from densigraph.graph_store.files.json_text import parse_json
from densigraph.graph_store.files.rows import column_of

Column: TypeAlias = pa.Array | pa.ChunkedArray

MISSING = frozenset(
    ["", "-", "–", "—", "?", ".", "\\N", "<NA>", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!"]
    + [
        spelling
        for word in ("NA", "N/A", "NaN", "null", "None", "n.a.")
        for spelling in (word, word.lower(), word.upper())
    ]
)
"""What stands for no value, in a column that is not text."""
KINDS = {pa.int64(): "long", pa.float64(): "double", pa.bool_(): "boolean", pa.string(): "string"}
"""The names that neo4j-admin, GraphML and GEXF have for our types."""

_MISSING = pa.array(sorted(MISSING))
_TRUTHS = pa.array(["true", "false"])
_ZEROS = pa.array(["0", "-0"])
_PROBE = 64
_WRITTEN = {
    ".": r"^[-+]?(([1-9]\d{0,2}([,'’\x{a0}\x{202f}]\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$",
    ",": r"^[-+]?(([1-9]\d{0,2}([. '’\x{a0}\x{202f}]\d{3})+|\d+)(,\d*)?|,\d+)([eE][-+]?\d+)?$",
}
"""Numbers as people write them, by decimal mark."""
_NEVER_TEXT = pa.array(["", "NaN", "\\N", "<NA>", "#N/A"])
_ADDRESS = r"^(\d{1,3}\.){3}\d{1,3}$"
_CODE = rf"{_ADDRESS}|^0\d|^\+\d{{8}}|^\d{{3}} \d{{3}} \d{{3}}$"
"""Addresses, postcodes and phone numbers, which only look like amounts."""
_NAMES_CODES = re.compile(r"(?i:(^|[\W_])(id|code|sku|version))$|[a-z](Id|ID|Code|Version)$")
_LOSES_SPELLING = r"^\d+(\.\d+0|[eE]\d+)$"
"""A version such as `1.10` is not 1.1, and a code such as `12E3` is not 12000."""
_LONG_INTEGER = r"^[-+]?[1-9]\d{15,}([.,]0*)?$"
_MAY_BE_DATE = r"\d[-/., ].*\d\d|[-/. ]\d.*\d{4}"
_LOSES_DIGITS = r"^[-+]?(\d{2,}|\d{15}[13579]\.0*)$|\d[eE]\+?([4-9]\d\d|3[1-9]\d|\d{4,})$"
_PAIR = r"^\(.*,.*\)$"
_ACCOUNTED = r"^\(\d{1,3}(,\d{3})+\.\d+\)$"


def typed_columns(
    columns: Mapping[str, Column], decimal: str, day_first: bool | None
) -> dict[str, Column]:
    """Each column with its type."""

    def checked(name: str) -> Column:
        column = typed(columns[name], decimal, day_first)
        may_be_code = column.type == pa.float64() and _NAMES_CODES.search(name)
        if may_be_code and pc.any(pc.match_substring_regex(columns[name], _LOSES_SPELLING)).as_py():
            return columns[name]
        if column.type == pa.string() and all_match(without_missing(column), _WRITTEN[decimal]):
            row = pc.index(pc.match_substring_regex(column, _LONG_INTEGER), True).as_py()
            if row >= 0 and pc.any(pc.match_substring(column, decimal)).as_py():
                raise InvalidData(
                    f"Row {row + 1}: {name!r} has a whole number that cannot be stored exactly "
                    f"beside fractions. Head it {name}:string, or {name}:double to round it."
                )
        return column

    if sum(map(len, columns.values())) < 100_000:
        return {name: checked(name) for name in columns}
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return dict(zip(columns, pool.map(checked, columns), strict=True))


def typed(column: Column, decimal: str = ".", day_first: bool | None = None) -> Column:
    """Numbers, booleans, lists or timestamps if all the cells are; else the text as it is."""
    if decimal == "." and (numbers := _attempt(_plain_numbers, column)) is not None:
        return numbers
    values = without_missing(pc.utf8_trim_whitespace(column))
    if values.null_count == len(values):  # with no number beside it, NA may be Namibia
        is_empty = _all(pc.is_in(column.drop_null(), _NEVER_TEXT))
        return pa.nulls(len(column)) if is_empty else column
    readers: list[Callable[[Column], Column | None]]
    readers = [partial(_numbers, decimal=decimal), _booleans, _lists]
    for reader in [_lists] if decimal == "." and _are_pairs(values) else readers:
        if (result := _attempt(reader, values)) is not None:
            return result
    return (all_match(_probe(values), _MAY_BE_DATE) and timestamps(values, day_first)) or column


def without_missing(column: Column) -> Column:
    missing = pc.is_in(column, _MISSING)
    return pc.if_else(missing, None, column) if pc.any(missing).as_py() else column


def may_hold(column: pa.ChunkedArray, character: str) -> bool:
    """A quick look at a column's bytes, which spares most columns a look at each cell."""
    pieces = (np.frombuffer(chunk.buffers()[2] or b"", np.uint8) for chunk in column.chunks)
    return any((piece == ord(character)).any() for piece in pieces)


def stray_cell(column: Column) -> tuple[int, str] | None:
    """In a column of text that is mostly numbers, the row and text of a cell that is not."""
    values = without_missing(column)
    numeric = pc.match_substring_regex(_respelled(values), "|".join(_WRITTEN.values()))
    bare = pc.replace_substring_regex(values, r"\p{Sc} ?| ?[%\p{Sc}]", "")
    decorated = pc.match_substring_regex(bare, "|".join(_WRITTEN.values()))
    is_amount = pc.and_not(pc.or_(numeric, decorated), pc.match_substring_regex(values, _CODE))
    if (pc.mean(is_amount).as_py() or 0) <= 0.5:
        return None
    row = pc.index(numeric, False).as_py()
    return (row, values[row].as_py()) if row >= 0 else None


def _attempt(reader: Callable[[Column], Column | None], column: Column) -> Column | None:
    """What `reader` makes of the column. Failing is slow, so the first cells are tried first."""
    try:
        if len(column) > _PROBE and reader(_probe(column)) is None:
            return None
        return reader(column)
    except (pa.ArrowInvalid, InvalidData):
        return None


def _probe(column: Column) -> Column:
    return (column.drop_null() if column.null_count else column)[:_PROBE]


def _all(mask: Column) -> bool:
    return bool(pc.all(mask, min_count=0).as_py())


def _plain_numbers(column: Column) -> Column | None:
    if column.null_count == len(column):
        return None
    whole = _attempt(lambda cells: cells.cast(pa.int64()), column)
    if whole is not None:  # the cast also takes 007 and 0x1F
        zeros = pc.or_(pc.starts_with(column, "0"), pc.starts_with(column, "-0"))
        return whole if _all(pc.is_in(column.filter(zeros), _ZEROS)) else None
    numbers = column.cast(pa.float64())
    if pc.any(pc.is_nan(numbers)).as_py():
        return None  # a missing value, to be taken out first
    is_whole = pc.equal(pc.floor(numbers), numbers)
    may_be_code = pc.or_(pc.greater_equal(pc.abs(numbers), 2.0**53), pc.starts_with(column, "0"))
    doubtful = column.filter(pc.and_(is_whole, may_be_code))
    if pc.any(pc.match_substring_regex(doubtful, _LOSES_DIGITS)).as_py():
        return None
    is_phone = pc.any(pc.starts_with(column, "+")).as_py() and all_match(column, r"^\+?\d{8,}$")
    return None if is_phone else numbers


def all_match(column: Column, pattern: str) -> bool:
    probe = _probe(column)
    return all(_all(pc.match_substring_regex(cells, pattern)) for cells in (probe, column))


def _are_pairs(column: Column) -> bool:
    """Whether all cells are like `(1,2)`, which among other numbers is an accountant's -1.2."""
    return all_match(column, _PAIR) and not all_match(column, _ACCOUNTED)


def _numbers(column: Column, decimal: str) -> Column | None:
    if decimal == "." and (numbers := _attempt(_plain_numbers, column)) is not None:
        return numbers
    column = _respelled(column)
    if not all_match(column, _WRITTEN[decimal]) or all_match(column, _ADDRESS):
        return None
    for grouping in "., '’\xa0\u202f".replace(decimal, ""):
        column = pc.replace_substring(column, grouping, "")
    return _plain_numbers(pc.replace_substring(column, ",", "."))


def _respelled(column: Column) -> Column:
    """Digits in ASCII, and `-5` for `−5` and for an accountant's `(5)` or `5-`."""
    if not _all(pc.string_is_ascii(column)):
        column = pc.replace_substring(column, "−", "-")
        if pc.any(pc.match_substring_regex(column, "[０-９]")).as_py():
            column = pc.utf8_normalize(column, "NFKC")
    column = pc.utf8_trim_whitespace(column)
    if pc.any(pc.or_(pc.ends_with(column, ")"), pc.ends_with(column, "-"))).as_py():
        return pc.replace_substring_regex(column, r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2")
    return column


def _booleans(column: Column) -> Column | None:
    lower = pc.ascii_lower(column)
    return lower.cast(pa.bool_()) if _all(pc.is_in(lower.drop_null(), _TRUTHS)) else None


def _lists(column: Column) -> Column | None:
    """JSON lists, and vectors as numpy prints them or as tuples."""
    ends = (pc.and_(pc.starts_with(column, a), pc.ends_with(column, z)) for a, z in ("[]", "()"))
    if not any(map(_all, ends)):
        return None
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pc.any(pc.match_substring(column, '"')).as_py():
        cells = [cell and parse_json(cell) for cell in column.to_pylist()]
        return column_of("", cells)
    inside = pc.ascii_trim_whitespace(pc.utf8_slice_codeunits(column, 1, -1))
    inside = pc.if_else(pc.equal(inside, ""), None, inside)
    if pc.any(pc.match_substring(inside, ",")).as_py():
        lists = pc.split_pattern(inside, ",")
    else:
        lists = pc.ascii_split_whitespace(inside)
    items = typed(pc.ascii_trim_whitespace(lists.values))
    if items.type == pa.string() or pa.types.is_list(items.type):
        return None
    return pa.ListArray.from_arrays(lists.offsets, items, mask=column.is_null())


def decimal_mark(columns: Mapping[str, Column], delimiter: str) -> str:
    """The mark that some column can only be read with. `1,234` alone could be either."""
    comma, doubts = False, {}
    for name, column in columns.items():
        cells = without_missing(column[:_PROBE])
        if cells.null_count < len(cells) and (_are_pairs(cells) or all_match(cells, _ADDRESS)):
            continue
        fits = _fitting_marks(cells := _respelled(cells))
        if len(fits) == 2 and len(column) > _PROBE and _first_marked(column):
            fits = _fitting_marks(cells := _respelled(without_missing(column)))
        if fits == ".":
            return "."
        cell = _first_marked(cells)
        comma |= fits == "," and bool(cell or delimiter == ";")  # 555 123 456 may be a phone
        if len(fits) == 2 and cell:
            # Thousands leave some numbers unmarked, whereas three decimals mark them all.
            is_decimal = delimiter == "," or _all(pc.match_substring(cells, "."))
            kind = "comma" if "," in cell else "decimals" if is_decimal else "thousands"
            doubts[kind] = f"{cell!r} in column {name!r}"
    points = doubts.get("decimals") or doubts.get("thousands") if delimiter == ";" else None
    if doubt := doubts.get("decimals") if comma else doubts.get("comma") or points:
        raise InvalidData(
            f"{doubt} could have a decimal mark or a thousands separator. "
            "Give the `decimal` option: '.' or ','."
        )
    return "," if comma else "."


def _fitting_marks(cells: Column) -> str:
    return "".join(mark for mark, written in _WRITTEN.items() if all_match(cells, written))


def _first_marked(cells: Column) -> str | None:
    """The first cell with a point or a comma."""
    row = pc.index(pc.or_(*(pc.match_substring(cells, mark) for mark in ".,")), True).as_py()
    return cells[row].as_py() if row >= 0 else None
