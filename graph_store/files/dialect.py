"""How a text file marks off its cells: the delimiter, quotes and padding.

The delimiter is the one that cuts the first lines evenly, and CleverCSV chooses among several.
Quotes are checked in the whole file, since one stray quote can swallow the rows after it.
"""

import csv
import re
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import names
from densigraph.graph_store.files.cells import NUMBER, WRITTEN, all_match
from densigraph.graph_store.files.options import ReadOptions

SAMPLE_BYTES = 1 << 20
SAMPLE_ROWS = 60
csv.field_size_limit(4 * SAMPLE_BYTES)

# Templates: " is the quote, ~ the escape, and , the delimiter. So is ; unless that is a space.
_QUOTED = r'"(?:[^"~]|""|~[\s\S])*"'
_CLOSED_LINE = r'[^"\r\n]*(?:"[^"\r\n]*"[^"\r\n]*)*(?:[^";\r\n]"[^"\r\n]*)?'  # no cell stays open
_ONE_LINE = r'"(?:[^"~\r\n]|""|~.)*"'
_BARE = r'(?:[^"~,\r\n]|~[\s\S])*'
_LOOSE = rf'{_BARE}| *[^ ",\r\n][^,\r\n]*'  # it may hold a quote, as 5" does
_GROUP = r"\{.*\}|\((?:[^()\n]|\([^()\n]*\))*\)|\[[^\[\]\n]*\]"  # networkx does not quote these
_NUMBERS = r"^(?:[ \t]*[-+.\d][-+.\deE]*[ \t]+){2,}"  # ELKI follows them with a label of any words


class Dialect(NamedTuple):
    delimiter: str
    quote: str = ""
    escape: str = ""
    padded: bool = False
    multiline: bool = False

    def pattern(self, template: str) -> str:
        """The template with this dialect's marks. One that it lacks is NUL, which no text has."""
        marks = {'"': self.quote, "~": self.escape, ";": self.delimiter.strip(" ")}
        marks[","] = marks[";"] or " \t"
        return re.sub('["~,;]', lambda mark: re.escape(marks[mark[0]]) or r"\x00", template)

    def quoted(self) -> str:
        """A pattern with a group for a quoted cell, on which `re` does not backtrack."""
        cell = (_QUOTED if self.multiline else _ONE_LINE).replace("(?:", "(?>").replace(")*", ")*+")
        return self.pattern(rf"(?:(?<![^\r\n;]) *+|(?<=[,]))({cell})")

    def comment(self, start: str | None) -> str:
        """A pattern for a line that may be a comment. `#python` is a cell of CSV."""
        usual = r"#|%(?![^ %\r\n])" if self.delimiter == " " else r" *+[#%](?![^ #%\r\n])"
        start = usual if start is None else re.escape(start) or "(?!)"
        return rf"(?<![^\r\n])(?={start})(?P<comment>{self.pattern(_CLOSED_LINE)})(?![^\r\n])"

    def cells(self, row: bytes) -> list[str]:
        marks: Any = {"quotechar": self.quote or None, "escapechar": self.escape or None}
        lines = (line.decode(errors="ignore") for line in row.splitlines(keepends=True))
        return list(map(str.strip, next(csv.reader(lines, delimiter=self.delimiter, **marks), [])))


def cleaned(text: bytes, options: ReadOptions, edges: bool) -> tuple[bytes, Dialect]:
    """The text as a CSV parser needs it, line for line, and its dialect."""
    top = "\n".join(_first_lines(text))
    top = re.sub(r'(?<![^\s,;|])"(?>[^"\\]|""|\\.)*+"(?![^\s,;|])', '"', top)  # hides their text
    lines = replaced(top.encode(), _GROUP, '"').decode().split("\n")
    delimiter = options.delimiter or _delimiter(text, lines, edges)
    if options.decimal and not options.delimiter and delimiter == "," and not edges:
        cut = [line.strip() for line in lines if "," in line]
        if cut and all_match(pa.array(cut), WRITTEN[options.decimal]):
            delimiter = ";"  # each comma is inside a number, so there is one column
    if delimiter == " " and b'"' not in text and matches(top, rf"(?m){_NUMBERS}[A-Za-z]\S*$"):
        text = replaced(text, rf"(?m)({_NUMBERS})([A-Za-z]\S* [^\r\n]*\S)", r'\1"\2"')
    has_groups = re.search(r"(^|\s)[(\[{]" if delimiter == " " else r"\A.*\}(\n|$)", top)
    if has_groups and options.quote is None:  # they get a quote that no text has
        dialect = Dialect(delimiter, quote="\x02")
        text = replaced(text, dialect.pattern(f"(?m)(^|[,])({_GROUP})"), "\\1\x02\\2\x02")
    else:
        dialect = _quoting(text, delimiter, options)
    if dialect.escape:  # the parser would also take away an escape that stands before a letter
        escaped = dialect.pattern(r'~([~",\r\n])|(~)')
        text = replaced(text, escaped, dialect.escape.replace("\\", r"\\") + r"\1\2")
    trim = _is_padded(lines, delimiter) if options.trim is None else options.trim
    padded = dialect.padded or trim or delimiter == " "
    return _unpadded(text, dialect) if padded else text, dialect._replace(padded=padded)


def replaced(text: bytes, pattern: str, replacement: str) -> bytes:
    """Like `re.sub`, in time that is linear for any text."""
    whole = pa.scalar(text, pa.large_binary())
    return bytes(pc.replace_substring_regex(whole, pattern, replacement).as_py())


def matches(text: bytes | str, pattern: str) -> bool:
    return bool(pc.match_substring_regex(pa.scalar(text, pa.large_binary()), pattern).as_py())


def line_at(text: bytes, offset: int) -> int:
    return 1 + (text.count(b"\n", 0, offset) or text.count(b"\r", 0, offset))


def line_text(text: bytes, line: int) -> str:
    """The start of the line with this number, for a message."""
    lines = text.split(b"\n" if b"\n" in text else b"\r", line)[:line]
    return lines[-1].decode(errors="ignore").strip()[:80]


def _first_lines(text: bytes) -> list[str]:
    """The first lines that are not blank or comments."""
    lines = (line[0] for line in re.finditer(rb"[^\r\n]+", text[:SAMPLE_BYTES]))
    wanted = (line for line in lines if not re.match(rb"\s*+([#%]([ #%]|$)|$)", line))
    return [line.decode(errors="ignore") for line in islice(wanted, SAMPLE_ROWS)]


def _delimiter(text: bytes, lines: list[str], edges: bool) -> str:
    """Spaces count between numbers, or where nothing else does and the lines are not just words."""
    marks = [mark for mark in "\t;|," if 2 * sum(mark in line for line in lines) >= len(lines)]
    words, is_even = " ".join(lines).split(), len({len(line.split()) for line in lines}) == 1
    numbers = [word for word in words if NUMBER.fullmatch(word) and not re.search(",.*,|,$", word)]
    is_spaced = not marks and 2 * sum(len(line.split()) > 1 for line in lines) >= len(lines)
    may_mix = (edges or numbers == words) and is_even and text.rfind(b" ") > text.find(b"\t") >= 0
    is_mixed = may_mix and marks == ["\t"] and matches(text, r"(?m)\t.*\s+^[^\t\n#%]+ [^\t\n]+$")
    if is_mixed or (numbers == words and any(" " in line.strip() for line in lines)):
        return " "
    if is_spaced and (edges or numbers or '"' in words or names.are_known(lines[0].split())):
        return " "
    if is_spaced and is_even:
        raise InvalidData(
            f"{lines[0][:80]!r} could be one cell or several. Give the `delimiter` option as "
            "space, or as comma for a table of one column."
        )
    even = [mark for mark in marks if len({line.count(mark) for line in lines}) == 1]
    marks = even or marks or [","]
    if len(marks) == 1 or "\t" in even:
        return marks[0]
    from clevercsv import Detector  # a tenth of a second, so only if needed

    found = Detector().detect("\n".join(lines)[: 1 << 15].replace('"', "x"), marks)
    return found.delimiter if found and found.delimiter else marks[0]


def _quoting(text: bytes, delimiter: str, options: ReadOptions) -> Dialect:
    """The plainest use of quotes under which every row is well formed."""
    quote = '"' if options.quote is None else options.quote
    unquoted = Dialect(delimiter, "", options.escape or "")
    if not quote or (last := text.rfind(quote.encode())) < 0:
        return unquoted
    head = text[: text.find(b"\n", last) + 1 or None]  # often only the header has quotes
    escapes = ["", "\\"] if options.escape is None else [options.escape]
    # Most programs that write tabs never quote, so there a quote out of place is just text.
    may_be_text = delimiter == "\t" and options.quote is None and not text.lstrip().startswith(b'"')
    bares = [_BARE] if may_be_text else [_BARE, _LOOSE]
    for bare, pad, escape in product(bares, ["", " *"], escapes):
        dialect = Dialect(delimiter, quote, escape, padded=bool(pad))
        if not (rest := _after_rows(head, dialect, f"{pad}{_ONE_LINE}{pad}|{bare}")):
            return dialect
        if not _after_rows(rest, dialect, f"{pad}{_QUOTED}{pad}|{bare}"):
            swallows = options.quote is None and _are_rows(text, len(head) - len(rest), delimiter)
            return unquoted if swallows else dialect._replace(multiline=True)
    if may_be_text:
        return unquoted
    rest = _after_rows(text, unquoted._replace(quote=quote), f" *{_QUOTED} *|{_LOOSE}")
    raise InvalidData(
        f"The quote that opens on line {line_at(text, len(text) - len(rest))} is never closed, or "
        "text follows its end. If quotes are just text, give the `quote` option as none. If a mark "
        "stands before a quote inside a cell, give it as `escape`. For a title, give `skipLines`."
    )


def _after_rows(text: bytes, dialect: Dialect, cell: str) -> bytes:
    """What follows the comments, and the rows of such cells, with which the text starts."""
    line = rf"[#%][ #%]{_CLOSED_LINE}|(?:{cell})(?:[,](?:{cell}))*"
    return replaced(text, dialect.pattern(rf"\A(?:(?:{line})(?:[\r\n]|\z))*"), "")


def _are_rows(text: bytes, start: int, delimiter: str) -> bool:
    """Whether a cell of several lines, in the row at `start`, is rows between two stray quotes."""
    below = _first_lines(replaced(text[start:], r'(?m)^[#%](.*")', r"x\1"))  # in a cell: no comment
    rows = [line.split(delimiter) for line in below + _first_lines(text[:start])[-1:]]
    if len(below) < 2 or len(set(map(len, rows))) > 1:
        return False
    opening_has_number, next_has_number = (any(map(NUMBER.fullmatch, row)) for row in rows[:2])
    if opening_has_number and (delimiter == "\t" or not next_has_number):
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


def _unpadded(text: bytes, dialect: Dialect) -> bytes:
    """The text with no spaces around its cells, but for one where spaces separate them."""
    parts = re.split(dialect.quoted().encode(), text) if dialect.quote else [text]
    bare, is_spaced = b"\n%b\n" % b"\0".join(parts[::2]), dialect.delimiter == " "
    plain = bare if dialect.delimiter == "\t" else bare.replace(b"\t", b" ")
    codes = np.frombuffer(plain if is_spaced else plain.replace("\xa0".encode(), b"  "), np.uint8)
    is_kept, ends = codes != ord(" "), list(f"\r\n{dialect.delimiter}".encode())
    starts, stops = np.flatnonzero(np.diff(is_kept)).reshape(-1, 2).T + 1  # of each run of spaces
    is_inner = ~np.isin(codes[starts - 1], ends) & ~np.isin(codes[stops], ends)
    if is_spaced:
        is_kept[starts], bare = is_inner, plain
    else:
        is_kept[~is_kept] = np.repeat(is_inner, stops - starts)
    parts[::2] = np.frombuffer(bare, np.uint8)[is_kept][1:-1].tobytes().split(b"\0")
    return b"".join(parts)
