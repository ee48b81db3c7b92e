"""Types for columns of text.

A column takes a type only if every cell has it, so no value is lost: one word among numbers
leaves the column text, and so do codes such as `007`.
"""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.rows import column_of, parse_json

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
TIMESTAMP = pa.timestamp("us", "UTC")
KINDS = {pa.int64(): "long", pa.float64(): "double", pa.bool_(): "boolean", pa.string(): "string"}
"""The names that neo4j-admin, GraphML and GEXF have for our types."""

_MISSING = pa.array(sorted(MISSING))
_TRUTHS = pa.array(["true", "false"])
_PROBE = 64
_WRITTEN = {
    ".": r"^[-+]?(([1-9]\d{0,2}([,'’\x{a0}\x{202f}]\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$",
    ",": r"^[-+]?(([1-9]\d{0,2}([. '’\x{a0}\x{202f}]\d{3})+|\d+)(,\d*)?|,\d+)([eE][-+]?\d+)?$",
}
"""Numbers as people write them, by decimal mark."""
_WHOLE_KINDS = ("int", "integer", "long", "short", "byte")


def typed_columns(
    columns: Mapping[str, Column], decimal: str | None = None, delimiter: str = ","
) -> dict[str, Column]:
    """Each column with its type. The decimal mark is one for the whole table."""
    mark = decimal or decimal_mark(columns, delimiter)
    if sum(map(len, columns.values())) < 100_000:
        return {name: typed(column, mark) for name, column in columns.items()}
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        results = pool.map(lambda column: typed(column, mark), columns.values())
        return dict(zip(columns, results, strict=True))


def typed(column: Column, decimal: str = ".") -> Column:
    """Numbers, booleans, lists or timestamps if all the cells are; else the text as it is."""
    if decimal == "." and (numbers := _attempt(_plain_numbers, column)) is not None:
        return numbers
    values = without_missing(column)
    if values.null_count == len(values):
        return pa.nulls(len(values))
    readers = (lambda cells: _numbers(cells, decimal), _booleans, _lists, _timestamps)
    for reader in readers:
        if (result := _attempt(reader, values)) is not None:
            return result
    return column


def declared(name: str, column: Column, kind: str, is_list: bool, decimal: str = ".") -> Column:
    """The column as the type that its file declares, by neo4j-admin's or GraphML's name."""
    if is_list:
        lists = pc.split_pattern(column, ";")
        lists = lists.combine_chunks() if isinstance(lists, pa.ChunkedArray) else lists
        items = declared(name, lists.values, kind, False, decimal)
        return pa.ListArray.from_arrays(lists.offsets, items, mask=lists.is_null())
    if kind in _WHOLE_KINDS:
        wanted = pa.int64()
    elif kind in ("float", "double"):
        wanted = pa.float64()
    elif kind == "boolean":
        wanted = pa.bool_()
    else:
        times = _attempt(_timestamps, column) if kind == "datetime" else None
        return column if times is None else times
    values = pc.utf8_trim_whitespace(without_missing(column))
    try:
        return (pc.replace_substring(values, ",", ".") if decimal == "," else values).cast(wanted)
    except pa.ArrowInvalid as error:
        raise InvalidData(f"{name!r} is declared as {kind}, but is not: {error}") from None


def label_lists(column: Column) -> Column:
    """Labels from cells such as `Movie;Sequel` or `["Movie", "Sequel"]`."""
    column = pc.if_else(pc.equal(column, ""), None, column)
    distinct = column.unique().drop_null()
    lists = typed(distinct)
    if not pa.types.is_list(lists.type):
        lists = pc.split_pattern(distinct, ";")
    return lists.cast(pa.list_(pa.string())).take(pc.index_in(column, distinct))


def without_missing(column: Column) -> Column:
    missing = pc.is_in(column, _MISSING)
    return pc.if_else(missing, None, column) if pc.any(missing).as_py() else column


def stray_cell(column: Column) -> tuple[int, str] | None:
    """In a column of text that is mostly numbers, the row and text of a cell that is not."""
    values = without_missing(column)
    numeric = pc.match_substring_regex(_respelled(values), "|".join(_WRITTEN.values()))
    decorated = pc.match_substring_regex(values, r"^[-+(]?\p{Sc}? ?-?[\d.,]+ ?[%\p{Sc})]?$")
    if (pc.mean(pc.or_(numeric, decorated)).as_py() or 0) <= 0.5:
        return None
    row = pc.index(numeric, False).as_py()
    return (row, values[row].as_py()) if row >= 0 else None


def _attempt(reader: Callable[[Column], Column | None], column: Column) -> Column | None:
    """What `reader` makes of the column. Failing is slow, so the first cells are tried first."""
    try:
        if len(column) > _PROBE and column.null_count < len(column):
            probe = _probe(column)
            if reader(probe) is None:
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
        same = pc.equal(pc.binary_length(whole.cast(pa.string())), pc.binary_length(column))
        return whole if _all(pc.or_(same, pc.equal(column, "-0"))) else None
    numbers = column.cast(pa.float64())
    if not _all(pc.less(pc.abs(numbers), 2.0**53)):
        if pc.any(pc.is_nan(numbers)).as_py():
            return None  # a missing value, to be taken out first
        if _all(pc.match_substring_regex(column, r"^[-+]?\d+$")):
            return None  # codes too long for an integer, which a float would round
    return None if pc.any(pc.starts_with(column, "+")).as_py() and _is_codes(column) else numbers


def _is_codes(column: Column) -> bool:
    """Telephone numbers."""
    return _all(pc.match_substring_regex(column, r"^\+?\d{8,}$"))


def _numbers(column: Column, decimal: str) -> Column | None:
    if decimal == "." and (numbers := _attempt(_plain_numbers, column)) is not None:
        return numbers
    column = _respelled(column)
    if not _all(pc.match_substring_regex(column, _WRITTEN[decimal])):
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


def _timestamps(column: Column) -> Column | None:
    """Only ISO 8601 with a zone names an instant. Any other date stays as it was written."""
    return column.cast(TIMESTAMP)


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
        cells = _respelled(without_missing(column[:_PROBE]))
        fits = _fitting_marks(cells)
        if len(fits) == 2 and len(column) > _PROBE and _first_marked(column):
            cells = _respelled(without_missing(column))
            fits = _fitting_marks(cells)
        if fits == ".":
            return "."
        comma |= fits == ","
        if len(fits) == 2 and (cell := _first_marked(cells)):
            doubts["." if "." in cell else ","] = f"{cell!r} in column {name!r}"
    if comma:  # between commas a point is decimal, whatever one quoted column suggests
        doubt = doubts.get(".") if delimiter == "," else None
    else:
        doubt = doubts.get(",") or (doubts.get(".") if delimiter == ";" else None)
    if doubt:
        raise InvalidData(
            f"{doubt} could have a decimal mark or a thousands separator. "
            "Give the `decimal` option: '.' or ','."
        )
    return "," if comma else "."


def _fitting_marks(cells: Column) -> str:
    return "".join(
        mark for mark, written in _WRITTEN.items() if _all(pc.match_substring_regex(cells, written))
    )


def _first_marked(cells: Column) -> str | None:
    """The first cell with a point or a comma."""
    row = pc.index(pc.or_(*(pc.match_substring(cells, mark) for mark in ".,")), True).as_py()
    return cells[row].as_py() if row >= 0 else None
