"""Where the table is in a text file: its delimiter, its header and what stands above it.

Only the top of the file is looked at. The reader then holds every line to this layout.
"""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import names
from densigraph.graph_store.files.cells import MISSING
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.source import check_width

_DELIMITERS = "\t;|, "  # of two that fit equally well, the earlier is less likely to be content
_SAMPLE_BYTES = 1 << 20
_SAMPLE_ROWS = 60
_COMMENT = re.compile(r"\s*(#(\s|#|$)|%(\s|%|$))")
_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_VECTOR = re.compile(r"\[\s*[-\d.\]]")

csv.field_size_limit(_SAMPLE_BYTES + 1)


class Row(NamedTuple):
    line: int
    """The number of its first line, from 1."""
    cells: list[str]


class Layout(NamedTuple):
    delimiter: str
    width: int
    header: list[str] | None
    first_line: int | None
    """The line of the first row of data, from 1."""
    open_ended: bool
    """The last cell is the rest of its line, spaces and all."""
    notes: list[str]


def find_layout(text: bytes, options: ReadOptions, *, edges: bool) -> Layout:
    """The layout of UTF-8 `text`. With `edges`, a first row of words may be data."""
    lines = list(islice(io.StringIO(text[:_SAMPLE_BYTES].decode(errors="ignore"), ""), 5000))
    if len(text) > _SAMPLE_BYTES and len(lines) > 1:
        lines.pop()
    delimiter, rows = _split(lines, options.delimiter)
    if not rows:
        return Layout(delimiter, 0, None, None, False, [])
    width = _usual_width(rows)[0]
    check_width(width)
    start = _table_start(rows, width, options)
    titles, rows = rows[:start], rows[start:]
    commented = None
    if rows[0].line > 1 and options.header is None:
        commented = _commented_header(lines[rows[0].line - 2], delimiter, width)
    header: list[str] | None
    if titles and (header := _uneven_header(titles[-1], rows, width, options)):
        titles.pop()
    elif commented and "_from" in commented:
        header = commented
    elif _has_header(rows, delimiter, options, edges):
        header = rows.pop(0).cells
    else:
        header = commented
    _check_titles(titles, rows, header, width, options)
    if header and not set(names.ID_COLUMNS) & set(header):
        _check_units(rows)
    notes = [f"Skipped line {row.line} as a title: {_shown(row)}." for row in titles]
    if not header and options.header is None and not any(map(_is_value, rows[0].cells)):
        notes.append(f"Read line {rows[0].line} as data, not a header: {_shown(rows[0])}.")
    open_ended = delimiter == " " and bool(rows) and _ends_in_words(rows[0].cells)
    return Layout(delimiter, width, header, rows[0].line if rows else None, open_ended, notes)


def _split(lines: list[str], given: str | None) -> tuple[str, list[Row]]:
    """The delimiter that cuts the most rows to one width, and those rows."""
    best, best_share = None, 0.0
    for delimiter in given or _DELIMITERS:
        if any(delimiter in line for line in lines) and (rows := _rows(lines, delimiter)):
            width, share = _usual_width(rows)
            if delimiter == " " and best:
                share -= 0.5  # words have spaces between them in any file
            if width > 1 and share > best_share:
                best, best_share = (delimiter, rows), share
    return best or (given or ",", _rows(lines, given or ","))


def _rows(lines: list[str], delimiter: str) -> list[Row]:
    spaced = delimiter == " "
    reader = csv.reader(
        (_uncommented(line, spaced) for line in lines), delimiter=delimiter, skipinitialspace=True
    )
    rows: list[Row] = []
    line = 1
    for cells in reader:
        if any(cell.strip("-= \t\xa0") for cell in cells):  # not blank, and not a rule
            rows.append(Row(line, [cell.strip() for cell in cells]))
        if len(rows) == _SAMPLE_ROWS:
            break
        line = reader.line_num + 1
    if spaced and len({len(row.cells) for row in rows}) > 1:
        return [Row(line, _folded(cells)) for line, cells in rows]
    return rows


def _uncommented(line: str, spaced: bool) -> str:
    if _COMMENT.match(line) or (spaced and line.lstrip().startswith("#")):
        return ""
    if not spaced:
        return line
    line = line.replace("\t", " ").strip()
    ends, brace, _ = line.partition(" {")  # networkx ends an edge's line with a dictionary
    return ends + " {}" if brace and line.endswith("}") else line


def _folded(cells: list[str]) -> list[str]:
    """Numbers and then words, with the words as one cell."""
    count = next((at for at, cell in enumerate(cells) if not _is_value(cell)), len(cells))
    words = cells[count:]
    return [*cells[:count], " ".join(words)] if count > 1 and words else cells


def _ends_in_words(cells: list[str]) -> bool:
    *first, last = cells
    return last == "{}" or (len(first) > 1 and all(map(_is_value, first)) and not _is_value(last))


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells (the later one, of two as common), and its share of rows."""
    width, count = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0]
    return width, count / len(rows)


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _table_start(rows: list[Row], width: int, options: ReadOptions) -> int:
    """The first row of full width, or a header that has only emptier rows above it."""
    first = next(at for at, row in enumerate(rows) if len(row.cells) == width)
    if options.header is False or options.columns:
        return first
    fullest = max(_filled(row) for row in rows if len(row.cells) == width)
    for at, row in enumerate(rows[first:], first):
        if len(row.cells) != width:
            continue
        is_full = _filled(row) * 2 > fullest or (width == 2 and not row.cells[0])
        if any(map(_NUMBER.fullmatch, row.cells)):
            if is_full:
                break
        elif is_full and not _groups_headings(row, rows[at + 1 :]):
            return at
    return first


def _groups_headings(row: Row, below: list[Row]) -> bool:
    """Whether `row` is a line of merged cells above the real header."""
    has_gaps = not all(row.cells[1:])
    return has_gaps and len(below) > 1 and all(below[0].cells) and _heads(below[0], below[1:])


def _is_value(cell: str) -> bool:
    return cell in MISSING or bool(_VECTOR.match(cell)) or bool(_NUMBER.fullmatch(cell))


def _heads(row: Row, below: list[Row]) -> bool:
    """Whether `row` is surely a header: it has known names, or words above numbers."""
    if any(map(names.is_known, row.cells)) or names.find_ends(row.cells):
        return True
    columns = zip(*(cells for _, cells in below if len(cells) == len(row.cells)), strict=True)
    return any(
        not _is_value(top)
        and any(cell not in MISSING for cell in column)
        and all(map(_is_value, column))
        for top, column in zip(row.cells, columns, strict=False)
    )


def _has_header(rows: list[Row], delimiter: str, options: ReadOptions, edges: bool) -> bool:
    top, below = rows[0], rows[1:]
    if options.header is not None:
        return options.header
    if options.columns:
        return _heads(top, below) and not any(map(_NUMBER.fullmatch, top.cells))
    named = (options.id_column, options.from_column, options.to_column)
    if any(name and names.find(name, top.cells) for name in named):
        return True
    numbers = [cell for cell in top.cells if _NUMBER.fullmatch(cell)]
    if any(map(names.is_known, top.cells)) or names.find_ends(top.cells):
        return True
    if top.cells == ["", *map(str, range(len(top.cells) - 1))] and not edges:
        return True  # as pandas heads a matrix
    recurs = set(top.cells[:2]) & {cell for row in below for cell in row.cells[:2]}
    if edges and (recurs or top.cells[-1] == "{}"):
        return False
    if _heads(top, below):
        if not numbers or (not edges and all(map(str.isdigit, numbers))):
            return True
    elif numbers:
        if not _counts_columns(top, numbers, below):
            return False
    elif not edges:
        return True
    elif delimiter == " ":
        return False
    raise InvalidData(
        f"Line {top.line} ({_shown(top)}) could be a header or data. Say which with the `header` "
        "option."
    )


def _counts_columns(top: Row, numbers: list[str], below: list[Row]) -> bool:
    """Whether the numbers look like headings: 0, 1, 2 above fractions, or a run of years."""
    if len(numbers) < 2 or not all(cell.isascii() and cell.isdigit() for cell in numbers):
        return False
    first = int(numbers[0][:18])
    if numbers != [str(first + step) for step in range(len(numbers))]:
        return False
    if 1900 <= first <= 2100 and len(numbers) < len(top.cells):
        return True
    return bool(below) and not any(row.cells[-1].lstrip("-").isdigit() for row in below)


def _uneven_header(row: Row, below: list[Row], width: int, options: ReadOptions) -> list[str]:
    """A header of another width: a delimiter ends it or the rows, or R left row names unnamed."""
    cells = row.cells
    if options.header is False or any(map(_NUMBER.fullmatch, cells)) or _heads(below[0], below[1:]):
        return []
    if len(cells) > width and not any(cells[width:]) and _filled(row) > 1:
        return cells[:width]
    if len(cells) == width - 1 > 1:
        if not any(other.cells[-1] for other in below):
            return [*cells, ""]
        if below[0].cells[0] == "1" and [other.cells[0] for other in below[1:2]] == ["2"]:
            return ["", *cells]
    return []


def _commented_header(line: str, delimiter: str, width: int) -> list[str] | None:
    """The names in a comment such as `# x,y` right above the data."""
    cells = [
        cell.strip() for cell in next(csv.reader([line.lstrip("#% ")], delimiter=delimiter), [])
    ]
    is_header = len(cells) == width > 1 and not any(map(_is_value, cells))
    if delimiter == " " and not (names.find_ends(cells) or all(len(cell) < 3 for cell in cells)):
        return None  # any sentence may have that many words
    return cells if is_header and _COMMENT.match(line) else None


def _check_titles(
    titles: list[Row], rows: list[Row], header: list[str] | None, width: int, options: ReadOptions
) -> None:
    """Refuse to skip a line that may be a row, or a header that does not fit."""
    sure = header is not None and _heads(Row(0, header), rows)
    for title in titles:
        if title.cells[0].startswith(("#", "sep=")):
            continue
        is_data = all(map(_is_value, title.cells))
        if is_data or not (sure or options.header is False or (header and _filled(title) == 1)):
            raise InvalidData(
                f"Line {title.line} ({_shown(title)}) has {_filled(title)} cells, but the rows "
                f"below it have {width}. If it is a title, start it with '# '. If the cells were "
                "cut in the wrong places, give the `delimiter` option."
            )


def _check_units(rows: list[Row]) -> None:
    """Refuse a second line of header, which would turn each column of numbers into text."""
    if len(rows) < 3:
        return
    top, *below = (row.cells for row in rows if len(row.cells) == len(rows[0].cells))
    numeric = [all(map(_NUMBER.fullmatch, column)) for column in zip(*below, strict=True)]
    above = [cell for cell, is_numeric in zip(top, numeric, strict=False) if is_numeric and cell]
    if above and not any(map(_is_value, above)) and (len(above) > 1 or "" in top):
        raise InvalidData(
            f"Line {rows[0].line} ({_shown(rows[0])}) has words where the rows below it have "
            "numbers. If it gives units, remove it or start it with '# '."
        )


def _shown(row: Row) -> str:
    return repr(" ".join(filter(None, row.cells))[:80])
