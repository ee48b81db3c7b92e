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

_CUT_CELL = re.compile(r"(^|,)-?\d+,\d+\s*(,|$)|\\,|, [^\W\d]")
"""A comma with no quotes that makes one cell too many: as in 1,5 or in Doe, Jane."""

csv.field_size_limit(SAMPLE_BYTES + 1)


class Row(NamedTuple):
    line: int
    last_line: int
    cells: list[str]
    text: str

    def __str__(self) -> str:
        return f"Line {self.line} ({self.text.strip()[:80]!r})"


class Layout(NamedTuple):
    width: int
    header: list[str] | None
    """One name short, if a delimiter ends each row."""
    start: int
    """The first byte that may be data."""
    numeric: list[bool]
    """For each column, whether its first cells are numbers."""
    notes: list[str]


def comment_pattern(dialect: Dialect, options: ReadOptions) -> str:
    """A pattern for a line that may be a comment. `#python` is a cell of CSV."""
    start = r"#|%(?![^ %\r\n])" if dialect.delimiter == " " else r" *+[#%](?![^ #%\r\n])"
    if options.comment is not None:
        start = re.escape(options.comment) or "(?!)"
    return rf"(?={start}){dialect.whole_line}(?![^\r\n])"


def find_layout(text: bytes, dialect: Dialect, options: ReadOptions, *, edges: bool) -> Layout:
    """The layout of UTF-8 `text`. With `edges`, a first row of words may be data."""
    lines = io.StringIO(text[:SAMPLE_BYTES].decode(errors="ignore"), "").readlines()
    lines = lines[:-1] or lines if len(text) > SAMPLE_BYTES else lines  # the last is cut short
    comment = re.compile(comment_pattern(dialect, options))
    rows = list(islice(_rows(lines, dialect, comment), SAMPLE_ROWS))
    if not rows and len(text) > SAMPLE_BYTES:
        raise InvalidData("The first MiB of the file has no row. Remove what is above the table.")
    if not rows:
        return Layout(0, None, 0, [], [])
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    check_width(width)
    first = _table_start(rows, width, options)
    titles, rows = rows[:first], rows[first:]
    above = lines[rows[0].line - 2] if rows[0].line > 1 else ""
    header = _commented_header(above, dialect, width) if comment.match(above) else None
    has_header, notes = _has_header(rows, header, dialect, options, edges), []
    lines_above = rows[0].line - 1 if header or titles else 0
    if titles and (uneven := _uneven_header(titles[-1], rows, options)):
        if len(uneven) > len(titles[-1].cells):
            notes.append("The header is one name short, so each row's first cell is its id.")
        header, has_header, lines_above = uneven, True, titles.pop().last_line
    elif has_header:
        _, lines_above, header, _ = rows.pop(0)
        if rows and all(re.fullmatch("[-=:+]{2,}|", cell) for cell in rows[0].cells):
            lines_above = rows.pop(0).last_line  # a rule under the header
    _check_titles(titles, rows, header, dialect, options)
    if has_header is None:
        raise InvalidData(f"{rows[0]} could be a header or data. Give the `header` option.")
    if header and options.header is None and not set(names.ID_COLUMNS) & set(header):
        _check_units(rows)
    notes += [f"{row} was skipped as a title." for row in titles]
    if not header and options.header is None and not any(map(is_value, rows[0].cells)):
        notes.append(f"Read line {rows[0].line} as data, not a header.")
    numeric = [all(map(is_value, column)) and any(column) for column in _columns(rows, width)]
    return Layout(width, header, len("".join(lines[:lines_above]).encode()), numeric, notes)


def cells_of(line: str, dialect: Dialect) -> list[str]:
    return next((row.cells for row in _rows([line], dialect, re.compile("(?!)"))), [])


def is_value(cell: str) -> bool:
    """Whether the cell is a number or a vector, or stands for no value."""
    return cell in MISSING or bool(NUMBER.fullmatch(cell) or re.match(r"\[\s*[-\d.\]]", cell))


def _rows(lines: list[str], dialect: Dialect, comment: re.Pattern[str]) -> Iterator[Row]:
    """The rows that are not blank or comments."""
    line = 1  # where the next row starts: a line inside a quoted cell is no comment
    reader = csv.reader(
        ("" if at == line and comment.match(text) else text for at, text in enumerate(lines, 1)),
        delimiter=dialect.delimiter,
        quotechar=dialect.quote or None,
        escapechar=dialect.escape or None,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
    )
    for cells in reader:
        if any(map(str.strip, cells)):
            yield Row(line, reader.line_num, [cell.strip() for cell in cells], lines[line - 1])
        line = reader.line_num + 1


def _columns(rows: list[Row], width: int) -> list[tuple[str, ...]]:
    return list(zip(*(row.cells for row in rows if len(row.cells) == width), strict=True))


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


def _heads(top: list[str], below: list[Row]) -> bool:
    """Whether `top` is surely a header: it has known names, or words above numbers."""
    below = [row for row in below if row.cells != top]  # files that were joined repeat it
    return names.are_known(top) or any(
        not is_value(name) and not MISSING.issuperset(column) and all(map(is_value, column))
        for name, column in zip(top, _columns(below, len(top)), strict=False)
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
    numbers, columns = list(filter(NUMBER.fullmatch, top)), _columns(below, len(top))
    if "_from" in (commented or ()):  # our own edge list
        return False
    if options.header is not None or options.columns:
        return _heads(top, below) and not numbers if options.header is None else options.header
    is_matrix = top == ["", *map(str, range(len(top) - 1))] and not edges  # as pandas heads one
    if is_matrix or names.are_known(top) or any(names.find(n, top) for n in options.named_columns):
        return True
    if edges and (top[-1].startswith("{") or set(top[:2]) & set().union(*columns[:2])):
        return False
    if _heads(top, below):
        are_years = re.fullmatch(r"\d{4}|\d+( \d+)+", " ".join(numbers)) and not edges
        is_short_list = edges and len(top) == 2 and len(below) < 3
        may_be_edge = is_short_list and not all(map(is_value, below[0].cells))
        return True if not may_be_edge and (not numbers or are_years) else None
    if numbers:
        return None if _may_count_columns(top, numbers, columns, dialect) else False
    if names.are_known(commented or []) or (edges and dialect.delimiter == " "):
        return False
    if edges or commented or any(map(is_value, filter(None, top))):
        return None
    return True if not below or names.are_unlike_cells(top, columns) else None


def _may_count_columns(
    top: list[str], numbers: list[str], columns: list[tuple[str, ...]], dialect: Dialect
) -> bool:
    """Whether the numbers look like headings: 0, 1, 2 as pandas has them, or a run of years."""
    first = int(numbers[0]) if re.fullmatch("[0-9]{1,4}", numbers[0]) else -1
    is_run = top[-len(numbers) :] == [str(first + at) for at in range(max(len(numbers), 2))]
    are_years = 1900 <= first <= 2100 and len(numbers) < len(top)
    is_pandas = first == 0 and len(numbers) > 2 and dialect.delimiter == ","
    is_unlike = bool(columns) and not any(cell.lstrip("-").isdigit() for cell in columns[-1])
    return is_run and (are_years or is_pandas or is_unlike)


def _uneven_header(row: Row, below: list[Row], options: ReadOptions) -> list[str] | None:
    """A header of another width: a delimiter ends it or the rows, or R left row names unnamed."""
    cells, width = row.cells, len(below[0].cells)
    if options.header is False or any(map(NUMBER.fullmatch, cells)) or _filled(row) < 2:
        return None
    if _heads(below[0].cells, below[1:]) or any(cells[width:]) or len(cells) < width - 1:
        return None
    firsts, *others = _columns(below, width)
    if len(cells) > width or ("" in others[-1] and below[0].text[0] != '"'):  # R would write NA
        return cells[:width]
    has_values = any(map(is_value, below[0].cells[1:])) and not names.are_known(cells)
    may_be_cut = not has_values or all(_CUT_CELL.search(other.text) for other in below)
    is_sure = below[0].text[0] == '"' or not may_be_cut or options.header
    return ["_id", *cells] if is_sure and len(set(firsts)) == len(firsts) else None


def _commented_header(line: str, dialect: Dialect, width: int) -> list[str] | None:
    """The names in a comment such as `# x,y` right above the data."""
    cells = cells_of(line.lstrip("#% "), dialect)
    is_plain = names.are_known(cells) or all(len(cell) < 3 for cell in cells)
    if dialect.delimiter == " " and not (is_plain and "id" not in cells[1:]):
        return None  # any sentence may have that many words
    if re.match(r"[#%] (of|change)\b", line) or (line[0] == "%" and not is_plain):
        cells = cells_of(line, dialect)  # as in "# of rooms" and "% share"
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
        is_remark = re.match("sep=|#", title.cells[0]) and (is_sure or _filled(title) == 1)
        is_lone = _filled(title) == 1 and not dialect.padded  # or it heads names like Doe, Jane
        may_skip = is_sure or (is_lone and header) or options.header is False
        if not is_remark and (not may_skip or all(map(is_value, " ".join(title.cells).split()))):
            raise InvalidData(
                f"{title} does not fit the rows below it{f', as in {rows[0]}' if rows else ''}. "
                f"If it is a title, give the `skipLines` option as {titles[-1].last_line}. If the "
                "cells were cut in the wrong places, give `delimiter`. If it heads rows that start "
                "with their names, give `header`."
            )


def _check_units(rows: list[Row]) -> None:
    """Refuse a second line of header, which would turn each column of numbers into text."""
    columns = _columns(rows, len(rows[0].cells)) if len(rows) > 2 else []
    above = [top for top, *rest in columns if top and rest and all(map(NUMBER.fullmatch, rest))]
    if above and not any(map(is_value, above)) and (len(above) > 1 or "" in rows[0].cells):
        raise InvalidData(
            f"{rows[0]} has words where the rows below it have numbers. If it gives units, skip it "
            "with the `skipLines` and `columns` options. If it is data, give `header` as true."
        )
