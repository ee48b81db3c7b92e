"""Where the table is in a text file: its header, and the titles and comments around it.

The first rows show how many cells a row has, and which are numbers. A line that is unlike them is
a header, a title or a comment. One that could be data as well refuses the file.
"""

import re
from itertools import islice, pairwise, takewhile
from statistics import mode
from typing import NamedTuple

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import names
from densigraph.graph_store.files.cells import MISSING, NUMBER
from densigraph.graph_store.files.dialect import (
    SAMPLE_BYTES,
    SAMPLE_ROWS,
    cleaned,
    line_at,
    line_text,
)
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.source import check_width

ONE_COLUMN = "If this is one column of numbers, give the `decimal` option. "
_MARKED_NUMBER = re.compile(rf"[<>≤≥~$€£]=? ?{NUMBER.pattern}|{NUMBER.pattern} ?[%*€]")


class Row(NamedTuple):
    cells: list[str]
    match: re.Match[bytes]

    @property
    def line(self) -> int:
        return line_at(self.match.string, self.match.start())


class Layout:
    """The layout of UTF-8 text. With `edges`, a first row of words may be data."""

    def __init__(self, written: bytes, options: ReadOptions, edges: bool) -> None:
        text, dialect = cleaned(written, options, edges)
        self.written, self.text, self.dialect = written, text, dialect
        self.options, self.edges = options, edges
        self.comment = dialect.comment(options.comment)
        top = text[: text.find(b"\n", SAMPLE_BYTES, 2 * SAMPLE_BYTES) + 1 or 2 * SAMPLE_BYTES]
        lines = re.finditer(rf"{self.comment}|(?:{dialect.quoted()}|\w+|[^\r\n])+".encode(), top)
        rows = (Row(dialect.cells(line[0]), line) for line in lines if not line["comment"])
        sample = list(islice((row for row in rows if any(row.cells)), SAMPLE_ROWS))
        if not sample and len(text) > SAMPLE_BYTES:
            raise InvalidData("The first MiB of the file has no row. Remove what fills it.")
        self.width = mode([len(row.cells) for row in reversed(sample)] or [0])
        check_width(self.width)
        self.rows = [row for row in sample if len(row.cells) == self.width]
        self.notes: list[str] = []
        self.header: list[str] | None = None  # one name short, if a delimiter ends each row
        self.start = self._take_header(sample) if sample else 0  # the first byte that may be data

    def shown(self, row: Row) -> str:
        """The row's line as the file has it, for a message."""
        return f"Line {row.line} ({line_text(self.written, row.line)!r})"

    def without_comments(self) -> bytes:
        """The text with the comments among its rows blanked."""
        text, multiline = self.text, self.dialect.multiline
        last = max(text.rfind(mark.encode(), self.start) for mark in self.options.comment or "#%")
        end = len(text) if multiline and last >= 0 else text.find(b"\n", last + 1) + 1 or len(text)
        quoted = f"|{self.dialect.quoted()}" if multiline else ""  # a cell holds no comment
        lines = re.compile((self.comment + quoted).encode()).finditer(text, self.start, end)
        comments = [line for line in lines if line["comment"] and self._is_comment(line)]
        for first in comments[:1]:
            shown = self.shown(Row([], first))
            self.notes.append(f"{shown} is the first of {len(comments)} comments.")
        cuts = [0, *(at for comment in comments for at in comment.span()), len(text)]
        return b"".join(text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))

    def _is_comment(self, match: re.Match[bytes]) -> bool:
        """Whether a line that starts like a comment is one, and not a row."""
        line, dialect, mark = match[0], self.dialect, self.dialect.delimiter.encode()
        cells, unmarked = dialect.cells(line), dialect.cells(line.lstrip(b"#% "))
        if self.options.comment or len(cells) != self.width or unmarked == self.header:
            return True
        fits, unmarked_fits = (not _words_over_numbers(row, self.rows) for row in (cells, unmarked))
        is_prose = dialect.padded or line.count(mark + b" ") == line.count(mark) > 0
        may_be_row = fits
        may_be_comment = (is_prose and not _numbers(cells)) if fits else (is_prose or unmarked_fits)
        if mark == b" ":  # any such line may be a comment, but `#tag b` may be a row too
            is_tag = cells[0].strip("#%") and not _words_over_numbers(["", *cells[1:]], self.rows)
            may_be_row, may_be_comment = bool(is_tag) and (fits or not unmarked_fits), True
        if may_be_row != may_be_comment:
            return may_be_comment
        raise InvalidData(
            f"{self.shown(Row(cells, match))} could be a row or a comment. "
            f"Give the `comment` option as {cells[0][0]} to skip such lines, or as none."
        )

    def _take_header(self, sample: list[Row]) -> int:
        """Take the titles and the header from the rows, and return the byte at which they end."""
        given = self.options.header
        if given is not False and not self.options.columns and self.options.skip_lines is None:
            self.rows = self.rows[_wide_titles(self.rows) :]
            self._refuse_later_header()
        titles, top = sample[: sample.index(self.rows[0])], self.rows[0]
        self.header = self._commented_header(top)
        has_header, end = self._has_header(), top.match.start() if self.header or titles else 0
        if titles and given is not False and (uneven := self._uneven_header(titles[-1])):
            self.header, has_header, end = uneven, True, titles.pop().match.end()
        elif has_header:
            self.header, end = top.cells, self.rows.pop(0).match.end()
            if self.rows and _is_rule(self.rows[0]):
                end = self.rows.pop(0).match.end()
        is_sure = given is False or _heads(self.header or [], self.rows)
        is_one_number = re.fullmatch(rb"[-+]?[\d.]+(,\d+|(,\d{3})+[.\d]*)", top.match[0])
        for title in titles:
            is_lone = _filled(title) == 1 and not self.dialect.padded  # or it heads Doe, Jane
            is_marked = re.match("#|sep=", title.cells[0])
            may_skip = is_sure or (is_lone and (self.header or is_marked))
            is_cut = is_one_number and not (is_sure or is_marked)
            if is_cut or not may_skip or all(map(_is_value, " ".join(title.cells).split())):
                raise InvalidData(
                    f"{self.shown(title)} does not fit {self.shown(top)}. "
                    + (ONE_COLUMN if is_cut else "")
                    + "If the first is a title, give the `skipLines` option as "
                    f"{line_at(self.text, titles[-1].match.end())}. If the cells are cut "
                    "wrongly, give `delimiter`. If each row starts with its name, give `header`."
                )
            self.notes.append(f"{self.shown(title)} was skipped as a title.")
        if given is None and not set(names.ID_COLUMNS) & set(self.header or ()):
            self._refuse_units(top)
        if has_header is None:
            raise InvalidData(
                f"{self.shown(top)} could be a header or data. Say which with the `header` option."
            )
        if given is None and not self.header and not any(map(_is_value, top.cells)):
            self.notes.append(f"Read line {top.line} as data.")
        return end

    def _refuse_later_header(self) -> None:
        """Refuse a row of names further down, which has only numbers below it in some column."""
        rows, top = self.rows, self.rows[0]
        gaps = (self.text[one.match.end() : two.match.start()] for one, two in pairwise(rows))
        breaks = [len(gap.splitlines()) for gap in gaps]
        for at, row in enumerate(rows[1:-2], 1):
            cells, below = list(filter(None, row.cells)), rows[at + 1 :]
            are_names = len(set(cells)) == len(cells) and not any(map(_is_value, cells))
            if not are_names or row.cells == top.cells or not _numbers(below[0].cells):
                continue
            words, is_apart = _words_over_numbers(row.cells, below), breaks[at - 1] > breaks[at]
            ends_words = words > 1 and at > 1 and _words_over_numbers(rows[at - 1].cells, below)
            if (words and is_apart) or (ends_words and "_id" not in top.cells):
                raise InvalidData(
                    f"{self.shown(row)} looks like the header of the rows below it. If the table "
                    f"starts there, give the `skipLines` option as {row.line - 1}. If it starts "
                    f"at {self.shown(top)}, give it as {top.line - 1}."
                )

    def _refuse_units(self, top: Row) -> None:
        """Refuse a second row that has words where all the later ones have numbers."""
        if len(self.rows) < 3 or _numbers((row := self.rows[0 if self.header else 1]).cells):
            return
        words = _words_over_numbers(row.cells, self.rows[1:] if self.header else self.rows[2:])
        if words > 1 or (words and "" in row.cells):
            raise InvalidData(
                f"{self.shown(row)} could be units, the header or data. To skip units, give the "
                f"`skipLines` option as {row.line} and `columns` as "
                f"{','.join(self.header or top.cells)[:200]!r}. If it is the header, give "
                f"`skipLines` as {row.line - 1}. Only if it is data, give `header`."
            )

    def _has_header(self) -> bool | None:
        """Whether the first row is a header, or None if it may be."""
        top, below, options, edges = self.rows[0].cells, self.rows[1:], self.options, self.edges
        below = below[1:] if below and _is_rule(below[0]) else below
        numbers, columns = _numbers(top), _columns(below)
        if "_from" in (self.header or ()):  # our own edge list has its header in a comment
            return False
        if options.header is not None or options.columns:
            return _heads(top, below) and not numbers if options.header is None else options.header
        is_named = names.are_known(top) or any(names.find(n, top) for n in options.named_columns)
        if is_named or (top == ["", *map(str, range(len(top) - 1))] and not edges):  # from pandas
            return True
        if edges and (top[-1].startswith("{") or set(top[:2]) & set().union(*columns[:2])):
            return False
        if _heads(top, below):
            are_years = re.fullmatch(r"\d{4}|\d+( \d+)+", " ".join(numbers)) and not edges
            is_short_list = edges and len(top) == 2 and len(below) < 3
            may_be_edge = is_short_list and not all(map(_is_value, below[0].cells))
            is_sure = not may_be_edge and (not numbers or are_years)
            return True if is_sure and not _may_be_measures(top, below) else None
        if numbers:
            return None if self._may_be_headings(top, columns) else False
        if names.are_known(self.header or []) or (edges and self.dialect.delimiter == " "):
            return False
        if edges or self.header or any(map(_is_value, filter(None, top))):
            return None
        return True if not below or names.are_unlike_cells(top, columns) else None

    def _may_be_headings(self, top: list[str], columns: list[tuple[str, ...]]) -> bool:
        """Whether the first row's numbers may be names: years, wavelengths or pandas' 0, 1, 2."""
        numbers, filled = _numbers(top), list(filter(None, top))
        if not all(re.fullmatch("[0-9]{1,9}", number) for number in numbers):
            return False
        wholes = list(map(int, numbers))
        steps = {after - before for before, after in pairwise(wholes)}
        pairs = zip(top, columns, strict=False)
        under = [_numbers(list(column)) for cell, column in pairs if cell in numbers] or [[]]
        is_whole = [cell.lstrip("-").isdigit() for column in under for cell in column]
        is_unlike = 10 * sum(is_whole) < len(is_whole)  # whole numbers above fractions
        is_year = 1900 <= wholes[0] <= 2100 and len(numbers) < len(filled)
        is_pandas = wholes[0] == 0 and self.dialect.delimiter != " "
        if not steps:
            return is_unlike and (is_year or is_pandas) and not self.edges
        if steps == {1} and filled[-len(numbers) :] == numbers:
            ends_unlike = bool(under[-1]) and not any(is_whole[-len(under[-1]) :])
            is_pandas = is_pandas and len(numbers) > 2 and self.dialect.delimiter == ","
            if is_year or is_pandas or ends_unlike:
                return True
        return is_unlike and len(is_whole) > 5 and (min(steps) > 0 or max(steps) < 0)

    def _uneven_header(self, row: Row) -> list[str] | None:
        """A header of another width: a delimiter ends it or the rows, or R wrote row names."""
        cells, below = row.cells, self.rows
        fits = _filled(row) > 1 and len(cells) >= self.width - 1 and not any(cells[self.width :])
        if not fits or _numbers(cells) or _heads(below[0].cells, below):
            return None
        (firsts, *others), is_quoted = _columns(below), below[0].match[0].startswith(b'"')
        if len(cells) > self.width or ("" in others[-1] and not is_quoted):  # R would write NA
            return cells[: self.width]
        cut_cell = rb"(^|,)-?\d+,\d+\s*(,|$)|\\,|, [^\d -]"  # as in 1,5 or in Doe, Jane
        may_be_cut = names.are_known(cells) or all(re.search(cut_cell, it.match[0]) for it in below)
        is_sure = is_quoted or (not may_be_cut and any(map(_is_value, below[0].cells[1:])))
        if not (is_sure or self.options.header) or len(set(firsts)) < len(firsts):
            return None
        self.notes.append("The header is one name short, so each row's first cell is its id.")
        return ["_id", *cells]

    def _commented_header(self, top: Row) -> list[str] | None:
        """The names in a comment such as `# x,y` right above the first row."""
        line = b"".join(self.text[: top.match.start()].splitlines()[-1:])
        cells = self.dialect.cells(re.sub(rb"^[#% ]++(?!of |change )", b"", line))
        is_plain = names.are_known(cells) or all(len(cell) < 3 for cell in cells)
        is_sentence = self.dialect.delimiter == " " and not (is_plain and "id" not in cells[1:])
        if is_sentence or not re.match(self.comment.encode(), line) or _numbers(cells):
            return None
        cells = self.dialect.cells(line) if line[:1] == b"%" and not is_plain else cells  # % share
        return cells if len(cells) == self.width > 1 and all(cells[:2]) else None


def _wide_titles(rows: list[Row]) -> int:
    """How many titles and merged headings stand above the header, the fullest row of words."""
    words = takewhile(lambda row: _filled(row) < 2 or not _numbers(row.cells), rows)
    filled = [sum(map(bool, row.cells[1:])) for row in words] or [0]
    at = filled.index(max(filled))
    return at if not any(filled[:at]) or _heads(rows[at].cells, rows[at:]) else 0


def _heads(cells: list[str], rows: list[Row]) -> bool:
    """Whether the cells are surely the header of the rows."""
    return names.are_known(cells) or _words_over_numbers(cells, rows) > 0


def _may_be_measures(cells: list[str], rows: list[Row]) -> bool:
    """Whether a row is a header only by cells such as `<0.5`, which data may have too."""
    if 2 * len(list(filter(_MARKED_NUMBER.fullmatch, cells))) < _words_over_numbers(cells, rows):
        return False
    columns = _columns(rows)
    pairs = zip(cells, columns, strict=True)
    above_text = ["" if all(map(_is_value, column)) else cell for cell, column in pairs]
    return not (any(above_text) and names.are_unlike_cells(above_text, columns))


def _words_over_numbers(cells: list[str], rows: list[Row]) -> int:
    """How many of the cells are words where the other rows have numbers."""
    columns = _columns([row for row in rows if row.cells != cells])  # joined files repeat a header
    return sum(
        not _is_value(cell) and not MISSING.issuperset(column) and all(map(_is_value, column))
        for cell, column in zip(cells, columns, strict=False)
    )


def _is_rule(row: Row) -> bool:
    """Whether the row is a line of dashes. Lone ones stand for no value."""
    return bool(re.fullmatch("[-=:+]*", "".join(row.cells))) and max(map(len, row.cells)) > 1


def _is_value(cell: str) -> bool:
    """Whether the cell is a number or a vector, or stands for no value."""
    return cell in MISSING or bool(NUMBER.fullmatch(cell) or re.match(r"\[\s*[-\d.\]]", cell))


def _numbers(cells: list[str]) -> list[str]:
    return list(filter(NUMBER.fullmatch, cells))


def _columns(rows: list[Row]) -> list[tuple[str, ...]]:
    return list(zip(*(row.cells for row in rows), strict=True))


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))
