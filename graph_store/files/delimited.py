"""Delimited text to columns of text. A line is a row, a comment or blank, or else an error."""

import re
from contextlib import suppress
from itertools import islice
from math import isclose
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import names
from densigraph.graph_store.files.cells import typed
from densigraph.graph_store.files.layout import Layout, find_layout
from densigraph.graph_store.files.options import ReadOptions

FORMULA = r"[' ]*[=+\-@\t\r]"
"""How a cell starts that a spreadsheet would run. A `'` before it keeps it text."""

_TOTAL = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|gesamt):?", re.IGNORECASE)
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n|$)")


class Sheet(NamedTuple):
    """A table as its file has it."""

    table: pa.Table
    delimiter: str | None = None
    """Set where the cells are text that has yet to be given types."""
    named: bool = True
    """False where the names are our own: column1, column2…"""
    notes: tuple[str, ...] = ()
    row_names: str | None = None
    """The column that the file itself marks as naming its rows, such as a pandas index."""


def read_delimited(text: bytes, options: ReadOptions, *, edges: bool = False) -> Sheet:
    """The cells of UTF-8 `text`, unpadded, with null for an empty one."""
    if not text or text.isspace():
        raise InvalidData("The file is empty.")
    layout = find_layout(text, options, edges=edges)
    columns = [pa.chunked_array([], pa.string())] * layout.width
    notes = layout.notes
    if layout.first_line:
        *_, above = islice(_LINE.finditer(text), layout.first_line)
        text, comments = _without_comments(text, above.start(), layout.delimiter)
        columns = _cut(text, above.start(), layout)
        if comments:
            shown = comments[0].decode().strip()[:80]
            notes.append(f"Skipped {len(comments)} comments among the rows, first {shown!r}.")
    table = _without_blank_rows(_named(columns, layout.header, options))
    named = bool(layout.header or options.columns)
    if _ends_in_totals(table):
        table = table[:-1]
        notes.append("Skipped the last row: it holds the columns' totals.")
    return Sheet(table, layout.delimiter, named, tuple(notes))


def _ends_in_totals(table: pa.Table) -> bool:
    """Whether the last row says "Total", and has the sum of a column to show for it."""
    if len(table) < 3 or set(names.ID_COLUMNS) & set(table.column_names):
        return False
    if not any(_TOTAL.fullmatch(column[-1].as_py() or "") for column in table.columns[:3]):
        return False
    return any(
        numbers.type in (pa.int64(), pa.float64())
        and (total := numbers[-1].as_py())
        and isclose(total, pc.sum(numbers[:-1], min_count=0).as_py(), rel_tol=1e-4)
        for column in table.columns
        for numbers in (typed(column, "."), typed(column, ","))
    )


def _without_comments(text: bytes, start: int, delimiter: str) -> tuple[bytes, list[bytes]]:
    """The text with the comments after `start` blanked, and those comments.

    `#python` is a cell, except where spaces separate the cells.
    """
    mark = rb"[ \t]*+#" if delimiter == " " else rb"#(?![^\s#])"
    if text.find(b"#", start) < 0 or not re.compile(rb"[\r\n]" + mark).search(text, start):
        return text, []
    return _outside_quotes(rb"(?<![^\r\n])%b[^\r\n]*" % mark, text, start, delimiter)


def _cut(text: bytes, start: int, layout: Layout) -> list[pa.ChunkedArray]:
    if layout.delimiter == " " and b'"' not in text:
        return _split_on_spaces(text, start, layout)
    try:
        return [_tidy(column, text) for column in _parse(text, start, layout)]
    except InvalidData:
        if layout.delimiter == "\t" and b'"' not in text:  # edge lists mix tabs and spaces
            with suppress(InvalidData):
                return _split_on_spaces(text, start, layout)
        raise


def _parse(text: bytes, start: int, layout: Layout) -> list[pa.ChunkedArray]:
    quoted = text.find(b'"', start) >= 0
    if quoted:
        text = _unpadded(text, start, layout.delimiter)
    misfits = []

    def judge(row: csv.InvalidRow) -> str:
        if not row.text.strip(layout.delimiter + " \t"):
            return "skip"
        misfits.append(row)
        return "error"

    headings = [str(at) for at in range(layout.width)]
    try:
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)[start:]),
            csv.ReadOptions(column_names=headings, block_size=1 << 23),
            csv.ParseOptions(
                delimiter=layout.delimiter, newlines_in_values=quoted, invalid_row_handler=judge
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(headings, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid as error:
        if not misfits:
            raise InvalidData(f"A quote is never closed, or a row is over 8 MiB: {error}") from None
        row = misfits[0]
        raise _misfit(text, start, row.text, row.actual_columns, layout) from None
    if quoted and len(table):
        _check_last_quote(text, table.columns[-1][-1].as_py() or "")
    return list(table.columns)


def _unpadded(text: bytes, start: int, delimiter: str) -> bytes:
    """Take out the spaces that would hide an opening quote, or make an empty cell."""
    if delimiter == " ":
        return _outside_quotes(rb"(?<![^\r\n ]) +| (?= *+(?![^\r\n]))", text, start, " ")[0]
    mark = re.escape(delimiter.encode())
    if text.find(b' "', start) < 0 or not re.compile(mark + b' ++"').search(text, start):
        return text
    return _outside_quotes(rb'(?<=%b) ++(?=")' % mark, text, start, delimiter)[0]


def _outside_quotes(
    pattern: bytes, text: bytes, start: int, delimiter: str
) -> tuple[bytes, list[bytes]]:
    """The text without the matches of `pattern` that are in no quoted cell, and those matches."""
    cell = rb'((?<![^\r\n %b])"[^"]*+(?:""[^"]*+)*+")|' % re.escape(delimiter.encode())
    removed = []

    def keep(match: re.Match[bytes]) -> bytes:
        if not match[1]:
            removed.append(match[0])
        return match[1] or b""

    return text[:start] + re.sub(cell + pattern, keep, text[start:]), removed


def _check_last_quote(text: bytes, last_cell: str) -> None:
    """An open quote takes the rest of the file for one cell, and the parser lets it."""
    unclosed = b'"' + last_cell.replace('"', '""').encode()
    if text.endswith(unclosed) and re.search("[\r\n]", last_cell):
        line = _line_at(text, len(text) - len(unclosed))
        raise InvalidData(f"The quote that opens on line {line} is never closed.")


def _split_on_spaces(text: bytes, start: int, layout: Layout) -> list[pa.ChunkedArray]:
    """Runs of spaces and tabs separate the cells."""
    pieces = []
    while start < len(text):
        end = _LINE.match(text, min(start + (1 << 22), len(text))).end()  # type: ignore[union-attr]
        block = pa.array([text[start:end].replace(b"\r", b"\n")]).view(pa.string())
        lines = pc.ascii_trim_whitespace(pc.split_pattern(block, "\n").values)
        lines = lines.filter(pc.not_equal(lines, ""))
        splits = layout.width - 1 if layout.open_ended else None
        cells = pc.ascii_split_whitespace(lines, max_splits=splits)
        widths = np.diff(cells.offsets)
        for row in np.flatnonzero(widths != layout.width)[:1]:
            raise _misfit(text, start, lines[row].as_py(), widths[row], layout)
        pieces.append(cells)
        start = end
    rows = pa.chunked_array(pieces, pa.list_(pa.string()))
    return [pc.list_element(rows, at) for at in range(layout.width)]


def _misfit(text: bytes, start: int, row: str, width: int, layout: Layout) -> InvalidData:
    found = re.compile(rb"(?<![^\r\n])[ \t]*+%b[ \t]*(?![^\r\n])" % re.escape(row[:4096].encode()))
    match = found.search(text, start)
    where = f"Line {_line_at(text, match.start())}" if match else "A line"
    return InvalidData(
        f"{where} has {width} cells where the table has {layout.width}: {row[:80]!r}. Mend or "
        f"remove it, put quotes around a cell that holds {layout.delimiter!r}, or give the "
        "`delimiter` option."
    )


def _line_at(text: bytes, offset: int) -> int:
    return 1 + (text.count(b"\n", 0, offset) or text.count(b"\r", 0, offset))


def _tidy(column: pa.ChunkedArray, text: bytes) -> pa.ChunkedArray:
    """Take off padding, unless it was written inside quotes, and the guard of a formula."""
    if not any(map(_may_be_untidy, column.chunks)):
        return column
    trimmed = pc.utf8_trim(column, " \t\xa0")
    padded = column.filter(pc.not_equal(column, trimmed))
    if len(padded) and b'"%b"' % padded[0].as_py().replace('"', '""').encode() not in text:
        column = pc.if_else(pc.equal(trimmed, ""), None, trimmed)
    if pc.any(pc.starts_with(column, "'")).as_py():
        return pc.replace_substring_regex(column, f"^'({FORMULA})", r"\1")
    return column


def _may_be_untidy(cells: pa.Array) -> bool:
    """A quick look at the bytes: most columns have no space or apostrophe at all."""
    data = np.frombuffer(cells.buffers()[2] or b"", np.int8)
    return bool(data.size and data.min() <= ord("'"))


def _named(
    columns: list[pa.ChunkedArray], header: list[str] | None, options: ReadOptions
) -> pa.Table:
    """Name the columns, and leave out those that have neither a name nor a value."""
    if options.columns:
        header = [name.strip() for name in options.columns.split(",")]
        if len(header) != len(columns):
            raise InvalidData(f"`columns` has {len(header)} names for {len(columns)} columns.")
    kept = {}
    for at, column in enumerate(columns):
        name = re.sub(f"^'(?={FORMULA})", "", header[at]) if header else ""
        if name in kept:
            raise InvalidData(
                f"Two columns are named {name!r}, among {names.listed(header or [])}. Rename one."
            )
        if name or pc.any(pc.not_equal(column, "")).as_py():
            kept[name or f"column{at + 1}"] = column
    return pa.table(kept)


def _without_blank_rows(table: pa.Table) -> pa.Table:
    blank = None
    for column in table.columns:
        empty = pc.fill_null(pc.equal(column, ""), True)
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return table
    return table if blank is None else table.filter(pc.invert(blank))
