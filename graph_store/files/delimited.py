"""Delimited text to columns of text. A line is a row, a comment or blank, or else an error."""

import re
from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import names
from densigraph.graph_store.files.dialect import Dialect, cleaned, line_at, matches, replaced
from densigraph.graph_store.files.edge_lists import counts_line
from densigraph.graph_store.files.layout import (
    Layout,
    cells_of,
    comment_pattern,
    find_layout,
    is_value,
)
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.rows import skipped_columns
from densigraph.graph_store.files.sheet import Sheet
from densigraph.graph_store.files.totals import without_totals

_NUMBERS_THEN_WORDS = r"(?m)^((?:[ \t]*[-+.\d][-+.\deE]*[ \t]+){2,})([^-+.\d\s][^\t\r\n]*)"


def read_delimited(text: bytes, options: ReadOptions, *, edges: bool = False) -> Sheet:
    """The cells of UTF-8 `text`, with null for an empty one."""
    text = text.removesuffix(b"\x1a")  # how DOS ends a file
    if not text or text.isspace():
        raise InvalidData("The file is empty.")
    skipped, notes = counts_line(text, options)
    if skipped:  # blank lines stay in their place, so that the others keep their numbers
        text = re.sub(rb"[^\r\n]*(\r\n?|\n|$)", b"\n", text, count=min(skipped, len(text)))
    prepared, dialect = cleaned(text, options, edges)
    try:
        return _read(prepared, dialect, options, edges, [*notes])
    except InvalidData:
        # A list may mix tabs with spaces, or end its rows of numbers with a label of several words.
        if dialect.delimiter in " \t" and options.delimiter in (None, " ") and b'"' not in text:
            text = replaced(text, _NUMBERS_THEN_WORDS, r'\1"\2"')
            with suppress(InvalidData):
                spaced = cleaned(text, options.model_copy(update={"delimiter": " "}), edges)
                sheet = _read(*spaced, options, edges, [*notes])
                if not sheet.named or options.columns or names.find_ends(sheet.table.column_names):
                    return sheet
        raise


def _read(
    text: bytes, dialect: Dialect, options: ReadOptions, edges: bool, notes: list[str]
) -> Sheet:
    layout = find_layout(text, dialect, options, edges=edges)
    notes += layout.notes
    columns = _parse(_without_comments(text, dialect, layout, options, notes), dialect, layout)
    if dialect.padded and not dialect.quote and dialect.delimiter != " ":
        trimmed = (pc.utf8_trim(column, " \t\xa0") for column in columns)
        columns = [pc.if_else(pc.equal(column, ""), None, column) for column in trimmed]
    table = _named(columns, layout.header, options)
    table = _without_rows(table, [""] * table.num_columns, "empty rows", notes)
    if table.num_columns > 1 and not set(names.ID_COLUMNS) & set(table.column_names):
        table = _without_rows(table, table.column_names, "repeats of the header", notes)
    table, unwanted = without_totals(table, options.totals, notes), skipped_columns(options)
    quote, end = re.escape(dialect.quote), f"[{dialect.marks}\r\n]"
    quotes_spaces = (
        quote and b" " in text and matches(text, f"(^|{end}){quote}'* | {quote}({end}|$)")
    )
    return Sheet(
        table.drop_columns([name for name in table.column_names if name.casefold() in unwanted]),
        dialect.delimiter,
        named=bool(layout.header or options.columns),
        notes=tuple(notes),
        may_be_padded=options.trim is None and not dialect.padded and not quotes_spaces,
        decimal=options.decimal,
        day_first=options.day_first,
    )


def _without_comments(
    text: bytes, dialect: Dialect, layout: Layout, options: ReadOptions, notes: list[str]
) -> bytes:
    """The text with the comments among its rows blanked."""
    if all(text.find(mark.encode(), layout.start) < 0 for mark in options.comment or "#%"):
        return text
    pattern = rf"(?<![^\r\n])(?P<line>{comment_pattern(dialect, options)})"
    if dialect.multiline:  # a line inside a cell is no comment
        pattern += rf"|(?<![^\r\n{dialect.marks}]){dialect.quoted_cell}"
    comments = []

    def blanked(match: re.Match[bytes]) -> bytes:
        if match["line"] is None or match.start() < layout.start:
            return match[0]
        line = match["line"].decode()
        is_comment = bool(options.comment) or _is_comment(line, dialect, layout)
        if is_comment is None:
            raise InvalidData(
                f"Line {line_at(text, match.start())} ({line[:80]!r}) could be a row or a comment. "
                f"Give the `comment` option as {line.lstrip()[0]} to skip such lines, or as none."
            )
        if is_comment:
            comments.append(line)
        return b"" if is_comment else match[0]

    kept = re.sub(pattern.encode(), blanked, text)
    notes += [f"Skipped {len(comments)} comments, first {line[:80]!r}." for line in comments[:1]]
    return kept


def _is_comment(line: str, dialect: Dialect, layout: Layout) -> bool | None:
    """Whether a line that starts like a comment is one, or None if it could be a row as well."""
    cells, unmarked = cells_of(line, dialect), cells_of(line.lstrip("#% "), dialect)
    if len(cells) != (layout.width or len(cells)) or unmarked == layout.header:
        return True
    fits, rest_fits, unmarked_fits = (
        all(is_value(cell) for cell, numeric in zip(row, layout.numeric, strict=False) if numeric)
        for row in (cells, ["", *cells[1:]], unmarked)
    )
    if dialect.delimiter == " ":
        is_tag = cells[0].strip("#%") and rest_fits and (fits or not unmarked_fits)
        return None if is_tag else True
    is_prose = line.count(", ") == line.count(dialect.delimiter) > 0
    if fits:
        return None if is_prose and not any(layout.numeric) else False
    return True if is_prose or unmarked_fits else None


def _parse(text: bytes, dialect: Dialect, layout: Layout) -> list[pa.ChunkedArray]:
    if not layout.width or not re.compile(rb"\S").search(text, layout.start):
        return [pa.chunked_array([], pa.string())] * layout.width
    misfits = []

    def judge(row: csv.InvalidRow) -> str:
        if not row.text.strip(dialect.delimiter + " \t"):
            return "skip"
        misfits.append(row)
        return "error"

    headings = [str(at) for at in range(layout.width)]
    try:
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)[layout.start :]),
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
        lines, own = (b"\n%b\n" % part.replace(b"\r", b"\n") for part in (text, row.text.encode()))
        raise InvalidData(
            f"Line {line_at(text, lines.find(own, layout.start))} has {row.actual_columns} cells "
            f"where the table has {layout.width}: {row.text[:80]!r}. Put quotes around a cell that "
            f"holds {dialect.delimiter!r}, or give the `delimiter`, `quote` or `escape` option. "
            "To skip the line, give its start as `comment`."
        ) from None
    return list(table.columns)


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
        name = header[at] if header and at < len(header) else ""
        if not name and (row := pc.index(pc.not_equal(column, ""), True).as_py()) < 0:
            continue
        if header and at == len(header):
            raise InvalidData(
                f"Row {row + 1} has a cell more than the header: {column[row].as_py()[:80]!r}. Put "
                "quotes around a cell that holds the delimiter, or name all with `columns`."
            )
        name = name or f"column{at + 1}"
        if name in kept and "_type" in kept:  # APOC lists the edges' properties after the nodes'
            name += names.EDGE_TWIN
        if name in kept:
            raise InvalidData(f"Two columns are named {name!r}. Give others with `columns`.")
        kept[name] = column
    return pa.table(kept)


def _without_rows(table: pa.Table, cells: Sequence[str], what: str, notes: list[str]) -> pa.Table:
    """Leave out the rows that have just these cells."""
    found = pa.scalar(bool(cells))
    for column, cell in zip(table.columns, cells, strict=True):
        same = pc.equal(column, cell)
        same = same if cell else pc.or_(same, pc.ascii_is_space(column))
        found = pc.and_(found, pc.fill_null(same, not cell))
        if not pc.any(found).as_py():
            break
    if not (count := pc.sum(found).as_py()):
        return table
    notes.append(f"Skipped {count:,} {what}.")
    return table.filter(pc.invert(found))
