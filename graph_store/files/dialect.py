"""How a text file marks off its cells: the delimiter, quotes and padding.

CleverCSV chooses among the delimiters at the top of the file. Quotes are checked in all of it,
since one stray quote far down can swallow the rows after it.
"""

import re
from itertools import islice, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import names
from densigraph.graph_store.files.options import ReadOptions

SAMPLE_BYTES = 1 << 20
SAMPLE_ROWS = 60
NUMBER = re.compile(r"[-+−]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][-+]?\d+)?")

_DELIMITERS = "\t;|,"  # of two that score the same, the earlier is less likely to be content
_GROUP = r"\{.*\}|\((?:[^()\n]|\([^()\n]*\))*\)|\[[^\[\]\n]*\]"
"""What networkx writes as one cell with no quotes: an edge's dictionary, or a tuple for a node."""
_HIDDEN = "\x02"
"""Stands for a quoted cell in `_top_lines`, and is the quote that a group is given."""


class Dialect(NamedTuple):
    delimiter: str
    quote: str = ""
    escape: str = ""
    multiline: bool = False
    padded: bool = False
    """Whether the spaces around unquoted cells only set them apart."""

    @property
    def marks(self) -> str:
        """What separates cells, for a pattern's square brackets."""
        return r" \t" if self.delimiter == " " else re.escape(self.delimiter)

    @property
    def quoted_cell(self) -> str:
        quote, escape = re.escape(self.quote), re.escape(self.escape)
        ends = "" if self.multiline else r"\r\n"
        escaped = rf"|{escape}[\s\S]" if escape else ""
        return f"{quote}(?:[^{quote}{escape}{ends}]|{quote}{quote}{escaped})*{quote}"

    @property
    def whole_line(self) -> str:
        """A pattern for a line that leaves no quoted cell open, as a comment does not."""
        if not self.quote or self.delimiter == " ":
            return r"[^\r\n]*"
        quote = re.escape(self.quote)
        text = rf"[^{quote}\r\n]*"
        return rf"{text}(?:{quote}{text}{quote}{text})*(?:[^{quote}{self.marks}\r\n]{quote}{text})?"


def cleaned(text: bytes, options: ReadOptions, edges: bool) -> tuple[bytes, Dialect]:
    """The text as a CSV parser needs it, line for line, and its dialect."""
    lines = _top_lines(text)
    shapes = [replaced(line.encode(), _GROUP, _HIDDEN).decode() for line in lines]
    delimiter = options.delimiter or _find_delimiter(shapes, edges)
    has_groups = delimiter == " " and any(re.search(r"(^|\s)[(\[{]", line) for line in lines)
    if options.quote is None and (has_groups or lines[0].rstrip().endswith("}")):
        dialect = Dialect(delimiter, _HIDDEN)
        text = replaced(text, rf"(?m)(^|[{dialect.marks}])({_GROUP})", rf"\1{_HIDDEN}\2{_HIDDEN}")
    else:
        dialect = _quoting(text, delimiter, options)
    if dialect.escape:  # the parser would also take away an escape that stands before a letter
        escape = re.escape(dialect.escape)
        special = rf"{escape}([{escape}{re.escape(dialect.quote + delimiter)}\r\n])|({escape})"
        text = replaced(text, special, dialect.escape.replace("\\", r"\\") + r"\1\2")
    if delimiter == " ":
        return _single_spaced(text, dialect), dialect._replace(padded=True)
    padded = dialect.padded or (
        _is_padded(shapes, delimiter) if options.trim is None else options.trim
    )
    if padded and dialect.quote:  # with no quotes it is faster to trim the cells once they are cut
        pad = r"(?: |\xc2\xa0)*" if delimiter == "\t" else r"(?:[ \t]|\xc2\xa0)*"
        bare, end = rf"[^{dialect.marks}\r\n]*?", rf"[{dialect.marks}\r\n]|\z"
        text = replaced(text, f"{pad}({dialect.quoted_cell}|{bare}){pad}({end})", r"\1\2")
    return text, dialect._replace(padded=padded)


def replaced(text: bytes, pattern: str, replacement: str) -> bytes:
    """Like `re.sub`, in time that is linear for any text."""
    return bytes(pc.replace_substring_regex(_as_array(text), pattern, replacement)[0].as_py())


def matches(text: bytes, pattern: str) -> bool:
    return bool(pc.match_substring_regex(_as_array(text), pattern)[0].as_py())


def _as_array(text: bytes) -> pa.Array:
    """An array of the one text, which is not copied."""
    buffers = [None, pa.py_buffer(np.array([0, len(text)], np.int64)), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_binary(), 1, buffers)


def line_at(text: bytes, offset: int) -> int:
    return 1 + (text.count(b"\n", 0, offset) or text.count(b"\r", 0, offset))


def _top_lines(text: bytes) -> list[str]:
    """The first lines that are not blank or comments, with quoted cells hidden."""
    lines = (line[0] for line in re.finditer(rb"[^\r\n]+", text[:SAMPLE_BYTES]))
    wanted = (line for line in lines if not re.match(rb"\s*+([#%]([ #%]|$)|$)", line))
    top = b"\n".join(islice(wanted, SAMPLE_ROWS)).decode(errors="ignore")
    return re.sub(r'(?<![^\s,;|])"(?:[^"\\]|""|\\.)*+"(?![^\s,;|])', _HIDDEN, top).split("\n")


def _find_delimiter(lines: list[str], edges: bool) -> str:
    """Spaces count between numbers, or where nothing else is and the lines are not just words."""
    words, half = " ".join(lines).split(), len(lines) / 2
    if any(" " in line.strip() for line in lines) and all(
        NUMBER.fullmatch(word) and word.count(",") < 2 and word.strip(",") == word for word in words
    ):
        return " "
    common = [mark for mark in _DELIMITERS if sum(mark in line for line in lines) >= half]
    widths = [len(line.split()) for line in lines]
    if not common and sum(width > 1 for width in widths) >= half:
        is_table = _HIDDEN in words or any(map(NUMBER.fullmatch, words))
        if edges or is_table or names.are_known(lines[0].split()):
            return " "
        if len(set(widths)) == 1:
            raise InvalidData(
                f"{lines[0][:80]!r} could be one cell or several. Give the `delimiter` option as "
                "space, or as comma for a table of one column."
            )
    even = [mark for mark in common if len({line.count(mark) for line in lines}) == 1]
    candidates = even or common or [","]
    if len(candidates) == 1 or "\t" in even:
        return candidates[0]
    from clevercsv.consistency import ConsistencyDetector  # a tenth of a second, so only if needed
    from clevercsv.dialect import SimpleDialect

    dialects = {mark: SimpleDialect(mark, "", "") for mark in candidates}
    sample = "\n".join(lines)[: 1 << 15].replace(_HIDDEN, "x")
    scores = ConsistencyDetector().compute_consistency_scores(sample, list(dialects.values()))
    return max(dialects, key=lambda mark: scores[dialects[mark]].Q or 0)


def _quoting(text: bytes, delimiter: str, options: ReadOptions) -> Dialect:
    """The plainest use of quotes under which every row is well formed."""
    quote = '"' if options.quote is None else options.quote
    unquoted = Dialect(delimiter, "", options.escape or "")
    if not quote or (last := text.rfind(quote.encode())) < 0:
        return unquoted
    head = text[: text.find(b"\n", last) + 1 or None]  # often only the header has quotes
    may_escape = options.escape is None and f"\\{quote}".encode() in head
    escapes = ["", "\\"] if may_escape else [unquoted.escape]
    # Most programs that write tabs never quote, so there a quote out of place is just text.
    may_be_text = delimiter == "\t" and options.quote is None and not text.lstrip().startswith(b'"')
    both = (False, True)
    strictness = (False,) if may_be_text else both
    for loose, padded, multiline, escape in product(strictness, both, both, escapes):
        dialect = Dialect(delimiter, quote, escape, multiline, padded)
        if matches(head, rf"{_rows_pattern(dialect, loose)}\z"):
            may_swallow = multiline and options.quote is None
            return unquoted if may_swallow and _swallows_rows(text, dialect) else dialect
    if may_be_text:
        return unquoted
    line = line_at(text, _well_formed_bytes(text, dialect._replace(escape=escapes[0])))
    raise InvalidData(
        f"The quote that opens on line {line} is never closed, or text follows its end. If quotes "
        "are part of the text, give the `quote` option as none. If a character stands before a "
        "quote inside a cell, give it as `escape`. If the line is a title, give `skipLines`."
    )


def _rows_pattern(dialect: Dialect, loose: bool) -> str:
    """The well-formed rows at the start. If `loose`, an unquoted cell may hold a quote."""
    quote, escape, marks = re.escape(dialect.quote), re.escape(dialect.escape), dialect.marks
    letter = rf"[^{quote}{escape}{marks}\r\n]" + (rf"|{escape}[\s\S]" if escape else "")
    stray = rf"| *[^ {quote}{marks}\r\n][^{marks}\r\n]*" if loose else ""
    pad = " *" if dialect.padded else ""
    cell = f"(?:{pad}{dialect.quoted_cell}{pad}|(?:{letter})*{stray})"
    return rf"\A(?:(?:[#%][ #%]{dialect.whole_line}|{cell}(?:[{marks}]{cell})*)(?:[\r\n]|\z))*"


def _well_formed_bytes(text: bytes, dialect: Dialect) -> int:
    return len(text) - len(replaced(text, _rows_pattern(dialect, loose=True), ""))


def _swallows_rows(text: bytes, dialect: Dialect) -> bool:
    """Whether the first cell of several lines is really rows between two stray quotes."""
    start = _well_formed_bytes(text, dialect._replace(multiline=False))
    above = text[max(0, start - SAMPLE_BYTES) : start].splitlines()
    below = text[start : start + SAMPLE_BYTES].splitlines()[:SAMPLE_ROWS]
    above, below = (
        [line for line in lines if line and (line[:2] != b"# " or b'"' in line)]
        for lines in (above, below)
    )
    rows = [line.decode(errors="ignore").split(dialect.delimiter) for line in below + above[-1:]]
    if len(below) < 2 or len(set(map(len, rows))) > 1:
        return False
    opening_has_number, next_has_number = (any(map(NUMBER.fullmatch, row)) for row in rows[:2])
    if opening_has_number and (dialect.delimiter == "\t" or not next_has_number):
        return next_has_number
    raise InvalidData(
        f"The quote on line {line_at(text, start)} closes on a later line, and the lines between "
        'look like rows. If they are, give the `quote` option as none. If not, give it as ".'
    )


def _is_padded(lines: list[str], delimiter: str) -> bool:
    """Whether spaces pad the first row or a whole column. Those of a lone cell may be its text."""
    first, *rows = [line.split(delimiter) for line in lines if delimiter in line] or [lines[:1]]
    padded = [[cell.strip(" \t\xa0") not in (cell, "") for cell in row] for row in (first, *rows)]
    return any(padded[0]) or (len(rows) > 2 and any(map(all, zip(*padded[1:], strict=False))))


def _single_spaced(text: bytes, dialect: Dialect) -> bytes:
    """Outside quotes, one space for each run of spaces and tabs, and none at a line's ends."""
    cell = dialect.quoted_cell.replace(")*", ")*+") if dialect.quote else ""  # no backtracking
    parts = re.split(rf"(?<!\S)({cell})".encode(), text) if cell else [text]
    codes = np.frombuffer(b"\0".join(parts[::2]).replace(b"\t", b" "), np.uint8)  # text has no NUL
    is_gap = (codes == ord(" ")) | (codes == ord("\n")) | (codes == ord("\r"))
    is_spare = (codes == ord(" ")) & np.append(True, is_gap[:-1])
    codes = codes[~is_spare] if is_spare.any() else codes
    is_end = (codes == ord("\n")) | (codes == ord("\r"))
    is_last = (codes == ord(" ")) & np.append(is_end[1:], True)
    parts[::2] = (codes[~is_last] if is_last.any() else codes).tobytes().split(b"\0")
    return b"".join(parts)
