"""Delimited text to columns of text. A line is a row, a comment or blank, or else an error."""

import re

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import names
from densigraph.graph_store.files.cells import NUMBER
from densigraph.graph_store.files.dialect import line_at, line_text, matches
from densigraph.graph_store.files.edge_lists import counts_line
from densigraph.graph_store.files.layout import ONE_COLUMN, Layout
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.rows import skipped_columns
from densigraph.graph_store.files.sheet import Sheet
from densigraph.graph_store.files.totals import without_totals

_ROW_COUNT = re.compile(rb"[\r\n](\(\d+ rows?(?: affected)?\))\s*\Z")  # from psql or sqlcmd


def read_delimited(text: bytes, options: ReadOptions, *, edges: bool = False) -> Sheet:
    """The cells of UTF-8 `text`, with null for an empty one."""
    text = text.removesuffix(b"\x1a")  # how DOS ends a file
    if not text or text.isspace():
        raise InvalidData("The file is empty.")
    skipped, notes = counts_line(text, options)
    if skipped:  # blank lines stay in their place, so that the others keep their numbers
        text = re.sub(rb"[^\r\n]*(\r\n?|\n|$)", b"\n", text, count=min(skipped, len(text)))
    if options.comment != "" and (count := _ROW_COUNT.search(text, max(len(text) - 100, 0))):
        text = text[: count.start(1)]
        notes.append(f"Skipped the last line, {count[1].decode()!r}.")
    layout = Layout(text, options, edges)
    text, dialect = layout.text, layout.dialect
    table = _named(_parse(layout), layout.header or [], options.columns)
    notes += layout.notes
    table = _without_rows(table, [""] * table.num_columns, "empty rows", notes)
    is_foreign = not set(names.ID_COLUMNS) & set(table.column_names)  # we export nothing but rows
    if is_foreign and table.num_columns > 1:
        table = _without_rows(table, table.column_names, "repeats of the header", notes)
    if options.totals or (is_foreign and options.totals is None):
        table = without_totals(table, notes, is_told=bool(options.totals))
    unwanted = [name for name in table.column_names if name.casefold() in skipped_columns(options)]
    may_be_padded = options.trim is None and not dialect.padded and b" " in text
    if may_be_padded and dialect.quote:  # a writer that quotes such spaces means them
        may_be_padded = not matches(text, dialect.pattern('(?m)(^|[,\r])"\'* | "([,\r]|$)'))
    table, named = table.drop_columns(unwanted), bool(layout.header or options.columns)
    return Sheet(table, dialect.delimiter, named, tuple(notes), may_be_padded, options)


def _parse(layout: Layout) -> list[pa.ChunkedArray]:
    """The columns of the rows below the header, as Arrow cuts them."""
    text, dialect = layout.without_comments(), layout.dialect
    if not layout.width or not re.compile(rb"\S").search(text, layout.start):
        return [pa.chunked_array([], pa.string())] * layout.width
    misfits, types = [], {str(at): pa.string() for at in range(layout.width)}
    nulls = {"null_values": [""], "strings_can_be_null": True, "quoted_strings_can_be_null": False}

    def judge(row: csv.InvalidRow) -> str:
        if re.fullmatch(dialect.pattern(r"[,\s]*|--[-+,]+"), row.text):  # blank, or psql's rule
            return "skip"
        misfits.append(row)
        return "error"

    try:
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)[layout.start :]),
            csv.ReadOptions(column_names=list(types), block_size=1 << 23),
            csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quote or False,
                escape_char=dialect.escape or False,
                newlines_in_values=dialect.multiline or bool(dialect.escape),
                invalid_row_handler=judge,
            ),
            csv.ConvertOptions(check_utf8=False, column_types=types, **nulls),
        )
    except pa.ArrowInvalid as error:
        if not misfits:
            raise InvalidData(f"A row is over 8 MiB, or cannot be read: {error}") from None
        row = misfits[0]
        lines, own = (b"\n%b\n" % part.replace(b"\r", b"\n") for part in (text, row.text.encode()))
        advice = ONE_COLUMN if layout.width == 1 and NUMBER.fullmatch(row.text) else ""
        line = line_at(text, lines.find(own, layout.start))
        raise InvalidData(
            f"Line {line} has {row.actual_columns} cells where the table has {layout.width}: "
            f"{line_text(layout.written, line)!r}. {advice}Put quotes around a cell that "
            f"holds {dialect.delimiter!r}, or give the `delimiter`, `quote` or `escape` option. "
            "To skip the line, give its start as `comment`."
        ) from None
    return list(table.columns)


def _named(columns: list[pa.ChunkedArray], header: list[str], given: str | None) -> pa.Table:
    """Name the columns, and leave out those that have neither a name nor a value."""
    if given and columns and len(header := names.split(given)) != len(columns):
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


def _without_rows(table: pa.Table, cells: list[str], what: str, notes: list[str]) -> pa.Table:
    """Leave out the rows that have just these cells."""
    found = pa.repeat(True, len(table))
    for column, cell in zip(table.columns, cells, strict=True):
        same = pc.or_(pc.equal(column, cell), False if cell else pc.ascii_is_space(column))
        if not pc.any(found := pc.and_(found, pc.fill_null(same, not cell))).as_py():
            return table
    notes += [f"Skipped {pc.sum(found).as_py():,} {what}."] if cells else []
    return table.filter(pc.invert(found))
