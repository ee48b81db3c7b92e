"""Where the table is in a text file: its header, and the titles and comments around it.

Only the top of the file is looked at. The reader then holds every line to this layout.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import names
from densigraph.graph_store.files.cells import MISSING
from densigraph.graph_store.files.dialect import NUMBER, SAMPLE_BYTES, SAMPLE_ROWS, Dialect
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.source import check_width

_VECTOR = re.compile(r"\[\s*[-\d.\]]")
_CUT_CELL = re.compile(r"(^|,)-?\d+,\d+\s*(,|$)|\\,|, [^\W\d]")
"""A comma with no quotes that makes one cell too many: as in 1,5 or in Doe, Jane."""

csv.field_size_limit(SAMPLE_BYTES + 1)


class Misfit(InvalidData):
    """A line that has more or fewer cells than the table."""


class Row(NamedTuple):
    line: int
    """The number of its first line, from 1."""
    last_line: int
    cells: list[str]

    def __str__(self) -> str:
        return f"Line {self.line} ({' '.join(filter(None, self.cells))[:80]!r})"


class Layout(NamedTuple):
    width: int
    header: list[str] | None
    lines_above: int
    """How many lines stand above the first that may be data."""
    sample: list[list[str]]
    """The first rows of data."""
    notes: list[str]


def comment_pattern(dialect: Dialect, options: ReadOptions) -> str:
    """A pattern for a line that may be a comment. `#python` is a cell of CSV."""
    if options.comment is not None:
        start = re.escape(options.comment) or "(?!)"
    elif dialect.delimiter == " ":
        start = r"#|%(?![^ %\r\n])"
    else:
        start = r" *+[#%](?![^ #%\r\n])"
    return rf"(?={start}){dialect.whole_line}(?![^\r\n])"


def find_layout(text: bytes, dialect: Dialect, options: ReadOptions, *, edges: bool) -> Layout:
    """The layout of UTF-8 `text`. With `edges`, a first row of words may be data."""
    lines = io.StringIO(text[:SAMPLE_BYTES].decode(errors="ignore"), "").readlines()
    if len(text) > SAMPLE_BYTES and len(lines) > 1:
        lines.pop()
    comment = re.compile(comment_pattern(dialect, options))
    rows = list(islice(_rows(lines, dialect, comment), SAMPLE_ROWS))
    if not rows and len(text) > SAMPLE_BYTES:
        raise InvalidData("The first MiB of the file has no row. Remove what is above the table.")
    if not rows:
        return Layout(0, None, 0, [], [])
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    check_width(width)
    start = _table_start(rows, width, options)
    titles, rows = rows[:start], rows[start:]
    above = lines[rows[0].line - 2] if rows[0].line > 1 else ""
    commented = _commented_header(above, dialect, width) if comment.match(above) else None
    has_header = "_from" not in (commented or ()) and _has_header(
        rows, commented, dialect, options, edges
    )
    header: list[str] | None
    if titles and (header := _uneven_header(titles[-1], rows, lines, options)):
        lines_above = titles.pop().last_line
    elif has_header is None:
        _check_titles(titles, rows, None, dialect, options)
        raise InvalidData(f"{rows[0]} could be a header or data. Give the `header` option.")
    elif has_header:
        _, lines_above, header = rows.pop(0)
        if rows and all(re.fullmatch("[-=]{2,}", cell) for cell in rows[0].cells):
            lines_above = rows.pop(0).last_line  # a rule under the header
    else:
        header = commented
        lines_above = rows[0].line - 1 if header or titles else 0
    _check_titles(titles, rows, header, dialect, options)
    if header and options.header is None and not set(names.ID_COLUMNS) & set(header):
        _check_units(rows)
    notes = [f"{row} was skipped as a title." for row in titles]
    if not header and options.header is None and not any(map(is_value, rows[0].cells)):
        notes.append(f"Read line {rows[0].line} as data, not a header.")
    sample = [row.cells for row in rows if len(row.cells) == width]
    return Layout(width, header, lines_above, sample, notes)


def cells_of(line: str, dialect: Dialect) -> list[str]:
    return next((row.cells for row in _rows([line], dialect)), [])


def is_value(cell: str) -> bool:
    return cell in MISSING or bool(_VECTOR.match(cell)) or bool(NUMBER.fullmatch(cell))


def _rows(
    lines: list[str], dialect: Dialect, comment: re.Pattern[str] | None = None
) -> Iterator[Row]:
    """The rows that are not blank or comments."""
    line = 1  # where the next row starts: a line inside a quoted cell is no comment
    reader = csv.reader(
        ("" if at == line and comment and comment.match(x) else x for at, x in enumerate(lines, 1)),
        delimiter=dialect.delimiter,
        quotechar=dialect.quote or None,
        escapechar=dialect.escape or None,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
    )
    for cells in reader:
        if any(map(str.strip, cells)):
            yield Row(line, reader.line_num, [cell.strip() for cell in cells])
        line = reader.line_num + 1


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _table_start(rows: list[Row], width: int, options: ReadOptions) -> int:
    """The first row of full width, or a sure header that has only emptier rows above it."""
    full = [at for at, row in enumerate(rows) if len(row.cells) == width]
    if options.header is False or options.columns or options.skip_lines is not None:
        return full[0]
    fullest = max(_filled(rows[at]) for at in full)
    for at in full:
        row, below = rows[at], rows[at + 1 :]
        if _filled(row) * 2 <= fullest and (width != 2 or row.cells[0]):
            continue
        if any(map(NUMBER.fullmatch, row.cells)):
            break
        is_merged_headings = not all(row.cells[1:]) and len(below) > 1 and all(below[0].cells)
        if not (is_merged_headings and _heads(below[0].cells, below[1:])):
            return at
    return full[0]


def _is_named(cells: list[str]) -> bool:
    return any(map(names.is_known, cells)) or bool(names.find_ends(cells))


def _heads(top: list[str], below: list[Row]) -> bool:
    """Whether `top` is surely a header: it has known names, or words above numbers."""
    columns = zip(*(row.cells for row in below if len(row.cells) == len(top)), strict=True)
    return _is_named(top) or any(
        not is_value(name) and not MISSING.issuperset(column) and all(map(is_value, column))
        for name, column in zip(top, columns, strict=False)
    )


def _has_header(
    rows: list[Row],
    commented: list[str] | None,
    dialect: Dialect,
    options: ReadOptions,
    edges: bool,
) -> bool | None:
    """Whether the first row is a header, or None if it may be."""
    top, below = rows[0].cells, rows[1:]
    numbers = [cell for cell in top if NUMBER.fullmatch(cell)]
    if options.header is not None:
        return options.header
    if options.columns:
        return _heads(top, below) and not numbers
    if _is_named(top) or any(names.find(name, top) for name in options.named_columns):
        return True
    if top == ["", *map(str, range(len(top) - 1))] and not edges:
        return True  # as pandas heads a matrix
    recurs = set(top[:2]) & {cell for row in below for cell in row.cells[:2]}
    if edges and (recurs or top[-1].startswith("{")):
        return False
    if _heads(top, below):
        are_headings = all(map(str.isdigit, numbers)) and (
            len(numbers) > 1 or len("".join(numbers)) == 4
        )
        may_be_edge = (
            edges and len(top) == 2 and len(below) < 3 and not all(map(is_value, below[0].cells))
        )
        if not may_be_edge and (not numbers or (not edges and are_headings)):
            return True
    elif numbers:
        if not _counts_columns(top, numbers, below, dialect):
            return False
    elif (commented and _is_named(commented)) or (edges and dialect.delimiter == " "):
        return False
    elif not edges and not commented and not any(map(is_value, filter(None, top))):
        return True
    return None


def _counts_columns(top: list[str], numbers: list[str], below: list[Row], dialect: Dialect) -> bool:
    """Whether the numbers look like headings: 0, 1, 2 as pandas has them, or a run of years."""
    first = int(numbers[0]) if re.fullmatch("[0-9]{1,4}", numbers[0]) else -1
    if len(numbers) < 2 or top[-len(numbers) :] != [str(first + at) for at in range(len(numbers))]:
        return False
    if 1900 <= first <= 2100 and len(numbers) < len(top):
        return True
    if first == 0 and len(numbers) > 2 and dialect.delimiter == ",":
        return True
    return bool(below) and not any(row.cells[-1].lstrip("-").isdigit() for row in below)


def _uneven_header(row: Row, below: list[Row], lines: list[str], options: ReadOptions) -> list[str]:
    """A header of another width: a delimiter ends it or the rows, or R left row names unnamed."""
    cells, width = row.cells, len(below[0].cells)
    if options.header is False or any(map(NUMBER.fullmatch, cells)):
        return []
    if _heads(below[0].cells, below[1:]) or _filled(row) < 2:
        return []
    if len(cells) > width and not any(cells[width:]):
        return cells[:width]
    if len(cells) != width - 1:
        return []
    if not any(other.cells[-1] for other in below):
        return [*cells, ""]
    firsts = [other.cells[0] for other in below]
    written = [lines[other.line - 1] for other in below]
    may_be_cut = not any(map(is_value, below[0].cells[1:])) or all(map(_CUT_CELL.search, written))
    is_sure = firsts[:2] == ["1", "2"] or written[0][0] == '"' or not may_be_cut or options.header
    return ["_id", *cells] if is_sure and len(set(firsts)) == len(firsts) else []


def _commented_header(line: str, dialect: Dialect, width: int) -> list[str] | None:
    """The names in a comment such as `# x,y` right above the data."""
    is_in_name = re.match(r"[#%] (of|change)\b", line)  # as in "# of rooms"
    cells = cells_of(line if is_in_name else line.lstrip("#% "), dialect)
    if dialect.delimiter == " " and not (names.find_ends(cells) or all(len(c) < 3 for c in cells)):
        return None  # any sentence may have that many words
    return cells if len(cells) == width > 1 and not any(map(is_value, cells)) else None


def _check_titles(
    titles: list[Row],
    rows: list[Row],
    header: list[str] | None,
    dialect: Dialect,
    options: ReadOptions,
) -> None:
    """Refuse to skip a line that may be a row, or a header that does not fit."""
    is_sure = header is not None and _heads(header, rows)
    for title in titles:
        if title.cells[0].startswith("sep=") or (is_sure and title.cells[0].startswith("#")):
            continue
        is_lone = _filled(title) == 1 and not dialect.padded  # or it heads names like Doe, Jane
        is_remark = title.cells[0].startswith("#") and len(title.cells) == 1
        may_skip = is_sure or is_remark or (is_lone and header) or options.header is False
        if not may_skip or all(map(is_value, " ".join(title.cells).split())):
            raise Misfit(
                f"{title} does not fit the rows below it. If it is a title, give the `skipLines` "
                f"option as {titles[-1].last_line}. If the cells were cut in the wrong places, "
                "give `delimiter`. If it heads rows that start with their names, give `header`."
            )


def _check_units(rows: list[Row]) -> None:
    """Refuse a second line of header, which would turn each column of numbers into text."""
    if len(rows) < 3:
        return
    top, *below = (row.cells for row in rows if len(row.cells) == len(rows[0].cells))
    numeric = [all(map(NUMBER.fullmatch, column)) for column in zip(*below, strict=True)]
    above = [cell for cell, is_numeric in zip(top, numeric, strict=False) if is_numeric and cell]
    if above and not any(map(is_value, above)) and (len(above) > 1 or "" in top):
        raise InvalidData(
            f"{rows[0]} has words where the rows below it have numbers. If it gives units, skip it "
            "with the `skipLines` and `columns` options. If it is data, give `header` as true."
        )
