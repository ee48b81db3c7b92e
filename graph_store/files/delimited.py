"""Delimited text to columns of text. A line is a row, a comment or blank, or else an error."""

import re
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import names
from densigraph.graph_store.files.cells import may_hold
from densigraph.graph_store.files.dialect import (
    Dialect,
    cleaned,
    find_delimiter,
    line_at,
    replaced,
    top_lines,
)
from densigraph.graph_store.files.edge_lists import counts_line
from densigraph.graph_store.files.layout import (
    Layout,
    Misfit,
    cells_of,
    comment_pattern,
    find_layout,
    is_value,
)
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.rows import skipped_columns
from densigraph.graph_store.files.totals import ends_in_totals

FORMULA = r"[' ]*[=+\-@\t\r]"
"""How a cell starts that a spreadsheet would run. A `'` before it keeps it text."""

_EXPORTED = {*names.ID_COLUMNS, "nodeId", "cluster"}
"""A table with one of these columns may be our own, with a `'` before each formula."""
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n|$)")
_NUMBERS_THEN_WORDS = r"(?m)^((?:[ \t]*[-+.\d][-+.\deE]*[ \t]+){2,})([^-+.\d\s][^\t\r\n]*)"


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
    may_be_padded: bool = False
    """Whether nothing says if spaces around a cell are part of its text."""


def read_delimited(
    text: bytes, options: ReadOptions, *, edges: bool = False, guarded: bool = True
) -> Sheet:
    """The cells of UTF-8 `text`, with null for an empty one.

    With `guarded`, the `'` that our exports put before a formula is taken off.
    """
    if not text or text.isspace():
        raise InvalidData("The file is empty.")
    skipped, notes = counts_line(text) if options.skip_lines is None else (options.skip_lines, ())
    if skipped:  # blank lines stay in their place, so that the others keep their numbers
        text = b"\n" * min(skipped, line_at(text, len(text))) + text[_offset(text, skipped) :]
    delimiter = options.delimiter or find_delimiter(top_lines(text))
    try:
        sheet = _read(text, delimiter, options, edges)
    except Misfit:
        if options.delimiter not in (None, " ") or delimiter not in " \t" or b'"' in text:
            raise
        if not (spaced := _read_spaced(text, options, edges)):
            raise
        sheet = spaced
    table = sheet.table
    if guarded and (unguarded := _unguarded(table)) is not None:  # our exports are never padded
        table, sheet = unguarded, sheet._replace(may_be_padded=False)
    if ends_in_totals(table) if options.totals is None else options.totals:
        table, notes = table[:-1], (*notes, "Skipped the last row: it holds the columns' totals.")
    unwanted = skipped_columns(options)
    table = table.drop_columns([name for name in table.column_names if name.casefold() in unwanted])
    return sheet._replace(table=table, notes=(*sheet.notes, *notes))


def _read(text: bytes, delimiter: str, options: ReadOptions, edges: bool) -> Sheet:
    text, dialect = cleaned(text, delimiter, options)
    layout = find_layout(text, dialect, options, edges=edges)
    start = _offset(text, layout.lines_above)
    text, comments = _without_comments(text, start, dialect, layout, options)
    notes = [f"Skipped {len(comments)} comments, first {line[:80]!r}." for line in comments[:1]]
    columns = _parse(text, start, dialect, layout.width)
    if dialect.padded and not dialect.quotes_spaces and delimiter != " ":
        columns = list(map(_trimmed, columns))
    table = _named(columns, layout.header, options)
    return Sheet(
        _without_blank_rows(table),
        delimiter,
        named=bool(layout.header or options.columns),
        notes=(*layout.notes, *notes),
        may_be_padded=options.trim is None and not dialect.padded and not dialect.quotes_spaces,
    )


def _read_spaced(text: bytes, options: ReadOptions, edges: bool) -> Sheet | None:
    """A list that mixes tabs and spaces, or ends its rows of numbers with a label of words."""
    with suppress(InvalidData):
        sheet = _read(replaced(text, _NUMBERS_THEN_WORDS, r'\1"\2"'), " ", options, edges)
        if not sheet.named or options.columns or names.find_ends(sheet.table.column_names):
            return sheet
    return None


def _offset(text: bytes, lines: int) -> int:
    return max(
        (line.end() for line in islice(_LINE.finditer(text), min(lines, len(text)))), default=0
    )


def _without_comments(
    text: bytes, start: int, dialect: Dialect, layout: Layout, options: ReadOptions
) -> tuple[bytes, list[str]]:
    """The text with the comments after `start` blanked, and those comments."""
    if all(text.find(mark.encode(), start) < 0 for mark in options.comment or "#%"):
        return text, []
    pattern = rf"(?<![^\r\n])(?P<line>{comment_pattern(dialect, options)})"
    if dialect.multiline:  # a line inside a cell is no comment
        pattern += rf"|(?<![^\r\n{re.escape(dialect.delimiter)}]){dialect.quoted_cell}"
    numeric = [
        all(map(is_value, column)) and any(column) for column in zip(*layout.sample, strict=True)
    ]
    kept, comments, done = [], [], 0
    for match in re.compile(pattern.encode()).finditer(text, start):
        if match["line"] is None:
            continue
        line = match["line"].decode()
        is_comment = bool(options.comment) or _is_comment(line, dialect, layout, numeric)
        if is_comment is None:
            raise InvalidData(
                f"Line {line_at(text, match.start())} ({line[:80]!r}) could be a row or a comment. "
                f"Give the `comment` option as {line.lstrip()[0]} to skip such lines, or as none."
            )
        if is_comment:
            kept.append(text[done : match.start()])
            comments.append(line)
            done = match.end()
    return b"".join([*kept, text[done:]]), comments


def _is_comment(line: str, dialect: Dialect, layout: Layout, numeric: list[bool]) -> bool | None:
    """Whether a line that starts like a comment is one, or None if it could be a row as well."""

    def fits(cells: list[str]) -> bool:
        return all(is_value(cell) for cell, wanted in zip(cells, numeric, strict=False) if wanted)

    cells, unmarked = cells_of(line, dialect), cells_of(line.lstrip("#% "), dialect)
    if dialect.delimiter == " ":
        may_be_row = cells[0].strip("#%") and len(cells) == (layout.width or len(cells))
        is_commented_out = len(layout.sample) > 2 and (
            not fits(["", *cells[1:]]) or (numeric[0] and fits(unmarked))
        )
        return None if may_be_row and not is_commented_out else True
    if len(cells) != layout.width or unmarked == layout.header:
        return True
    is_prose = line.count(", ") == line.count(dialect.delimiter) > 0
    if fits(cells):
        return None if is_prose and not any(numeric) else False
    return True if is_prose or (len(layout.sample) > 2 and fits(unmarked)) else None


def _parse(text: bytes, start: int, dialect: Dialect, width: int) -> list[pa.ChunkedArray]:
    if not width or not re.compile(rb"\S").search(text, start):
        return [pa.chunked_array([], pa.string())] * width
    misfits = []

    def judge(row: csv.InvalidRow) -> str:
        if not row.text.strip(dialect.delimiter + " \t"):
            return "skip"
        misfits.append(row)
        return "error"

    headings = [str(at) for at in range(width)]
    try:
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)[start:]),
            csv.ReadOptions(column_names=headings, block_size=1 << 23),
            csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quote or False,
                escape_char=dialect.escape or False,
                newlines_in_values=dialect.multiline or bool(dialect.escape),
                invalid_row_handler=judge,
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
            raise InvalidData(f"A row is over 8 MiB, or cannot be read: {error}") from None
        row = misfits[0]
        whole_line = rb"(?<![^\r\n])%b(?![^\r\n])" if len(row.text) < 1000 else rb"(?<![^\r\n])%b"
        found = re.compile(whole_line % re.escape(row.text[:1000].encode())).search(text, start)
        line = line_at(text, found.start() if found else start)
        raise Misfit(
            f"Line {line} has {row.actual_columns} cells where the table has {width}: "
            f"{row.text[:80]!r}. Mend or remove it, put quotes around a cell that holds "
            f"{dialect.delimiter!r}, or give the `delimiter`, `quote` or `escape` option."
        ) from None
    return list(table.columns)


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    trimmed = pc.utf8_trim(column, " \t\xa0")
    is_empty = pc.equal(trimmed, "")
    return pc.if_else(is_empty, None, trimmed) if pc.any(is_empty).as_py() else trimmed


def _named(
    columns: list[pa.ChunkedArray], header: list[str] | None, options: ReadOptions
) -> pa.Table:
    """Name the columns, and leave out those that have neither a name nor a value."""
    if options.columns and columns:
        header = names.split(options.columns)
        if len(header) != len(columns):
            raise InvalidData(f"`columns` has {len(header)} names for {len(columns)} columns.")
    kept: dict[str, pa.ChunkedArray] = {}
    for at, column in enumerate(columns):
        name = header[at] if header else ""
        if not name and not pc.any(pc.not_equal(column, "")).as_py():
            continue
        name = name or f"column{at + 1}"
        if name in kept and "_type" in kept:  # APOC lists the edges' properties after the nodes'
            name += names.EDGE_TWIN
        if name in kept:
            raise InvalidData(f"Two columns are named {name!r}. Give others with `columns`.")
        kept[name] = column
    return pa.table(kept)


def _without_blank_rows(table: pa.Table) -> pa.Table:
    blank = None
    for column in table.columns:
        empty = pc.fill_null(pc.or_(pc.equal(column, ""), pc.ascii_is_space(column)), True)
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return table
    return table if blank is None else table.filter(pc.invert(blank))


def _unguarded(table: pa.Table) -> pa.Table | None:
    """The table without the `'` before its formulas, if it is like our exports and has any."""
    if not _EXPORTED & set(table.column_names):
        return None
    columns = [
        pc.replace_substring_regex(column, f"^'({FORMULA})", r"\1")
        if may_hold(column, "'")
        else column
        for column in table.columns
    ]
    plain = pa.table(columns, [re.sub(f"^'(?={FORMULA})", "", name) for name in table.column_names])
    return None if plain.equals(table) else plain
