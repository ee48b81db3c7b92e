"""How a text file marks off its cells: the delimiter, quotes and padding.

CleverCSV chooses among the delimiters at the top of the file. Quotes are checked in all of it,
since one stray quote far down can swallow the rows after it.
"""

import re
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.options import ReadOptions

SAMPLE_BYTES = 1 << 20
SAMPLE_ROWS = 60
NUMBER = re.compile(r"[-+−]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][-+]?\d+)?")

_DELIMITERS = "\t;|,"  # of two that score the same, the earlier is less likely to be content
_GROUP = r"\{.*\}|\((?:[^()\n]|\([^()\n]*\))*\)|\[[^\[\]\n]*\]"
"""What networkx writes as one cell with no quotes: an edge's dictionary, or a tuple for a node."""
_GROUP_QUOTE = "\x02"


class Dialect(NamedTuple):
    delimiter: str
    quote: str = ""
    escape: str = ""
    multiline: bool = False
    """Whether a quoted cell may hold a line end."""
    padded: bool = False
    """Whether the spaces around cells only set them apart."""
    quotes_spaces: bool = False
    """Whether a quoted cell starts or ends with a space, which is then part of it."""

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
        quote, delimiter = re.escape(self.quote), re.escape(self.delimiter)
        text = rf"[^{quote}\r\n]*"
        return rf"{text}(?:{quote}{text}{quote}{text})*(?:[^{quote}{delimiter}\r\n]{quote}{text})?"


def top_lines(text: bytes) -> list[str]:
    """The first lines that are not blank or comments, with `x` for each quoted cell or group."""
    lines = (line[0] for line in re.finditer(rb"[^\r\n]+", text[:SAMPLE_BYTES]))
    wanted = (line for line in lines if not re.match(rb"\s*+([#%]([ #%]|$)|$)", line))
    top = b"\n".join(islice(wanted, SAMPLE_ROWS))
    top = re.sub(rb'(?<![^\s,;|])"(?:[^"\\]|""|\\.)*+"(?![^\s,;|])', b"x", top)
    return replaced(top, _GROUP, "x").decode(errors="ignore").split("\n")


def find_delimiter(lines: list[str]) -> str:
    """The delimiter of the `top_lines`. Spaces count between numbers, or where nothing else is."""
    words = " ".join(lines).split()
    if any(" " in line.strip() for line in lines) and all(
        NUMBER.fullmatch(word) and word.count(",") < 2 and word.strip(",") == word for word in words
    ):
        return " "
    common = [mark for mark in _DELIMITERS if 2 * sum(mark in line for line in lines) >= len(lines)]
    if not common:
        return " " if 2 * sum(len(line.split()) > 1 for line in lines) >= len(lines) else ","
    even = [mark for mark in common if len({line.count(mark) for line in lines}) == 1]
    candidates = even or common
    if len(candidates) == 1 or "\t" in even:
        return candidates[0]
    from clevercsv.consistency import ConsistencyDetector  # a tenth of a second, so only if needed
    from clevercsv.dialect import SimpleDialect

    dialects = {mark: SimpleDialect(mark, "", "") for mark in candidates}
    sample = "\n".join(lines)[: 1 << 15]
    scores = ConsistencyDetector().compute_consistency_scores(sample, list(dialects.values()))
    return max(dialects, key=lambda mark: scores[dialects[mark]].Q or 0)


def cleaned(text: bytes, delimiter: str, options: ReadOptions) -> tuple[bytes, Dialect]:
    """The text as a CSV parser needs it, line for line, and its dialect."""
    if options.quote is None and _has_groups(text, delimiter):
        dialect = Dialect(delimiter, _GROUP_QUOTE)
        group = rf"(?m)(^|{_marks(dialect)})({_GROUP})"
        text = replaced(text, group, rf"\1{_GROUP_QUOTE}\2{_GROUP_QUOTE}")
    else:
        dialect = _quoting(text, delimiter, options)
    if dialect.escape:  # the parser would also take away an escape that stands before a letter
        escape = re.escape(dialect.escape)
        special = rf"{escape}([{escape}{re.escape(dialect.quote + delimiter)}\r\n])|({escape})"
        text = replaced(text, special, dialect.escape.replace("\\", r"\\") + r"\1\2")
    if delimiter == " ":
        return _outside_quotes(text, dialect, _single_spaced), dialect._replace(padded=True)
    is_padded = _is_padded(top_lines(text), delimiter) if options.trim is None else options.trim
    return _with_quotes_unhidden(text, dialect._replace(padded=is_padded))


def _with_quotes_unhidden(text: bytes, dialect: Dialect) -> tuple[bytes, Dialect]:
    """Take away the spaces around quoted cells, which the parser would read as unquoted."""
    if not dialect.quote or b" " not in text:
        return text, dialect
    head, quote, mark = _to_last(text, dialect), re.escape(dialect.quote), _marks(dialect)
    if not _matches(head, f" {quote}|{quote}'* "):
        return text, dialect
    if _matches(head, rf"(?m)(^|{mark}) *{quote}'* | {quote} *({mark}|\r?$)"):
        dialect = dialect._replace(quotes_spaces=True)
    if dialect.padded and dialect.quotes_spaces:  # else the cells are trimmed once they are cut
        return _outside_quotes(
            text, dialect, lambda bare: _unpadded(bare, dialect.delimiter)
        ), dialect
    if _matches(head, rf"(?m)(^|{mark}) +{quote}|{quote} +({mark}|\r?$)"):
        text = _outside_quotes(head, dialect, lambda bare: bare) + text[len(head) :]
    return text, dialect


def replaced(text: bytes, pattern: str, replacement: str) -> bytes:
    """Like `re.sub`, in time that is linear for any text."""
    return bytes(pc.replace_substring_regex(_as_array(text), pattern, replacement)[0].as_py())


def line_at(text: bytes, offset: int) -> int:
    return 1 + (text.count(b"\n", 0, offset) or text.count(b"\r", 0, offset))


def _matches(text: bytes, pattern: str) -> bool:
    return bool(pc.match_substring_regex(_as_array(text), pattern)[0].as_py())


def _as_array(text: bytes) -> pa.Array:
    """An array of the one text, which is not copied."""
    buffers = [None, pa.py_buffer(np.array([0, len(text)], np.int64)), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_binary(), 1, buffers)


def _marks(dialect: Dialect) -> str:
    return r"[ \t]" if dialect.delimiter == " " else f"[{re.escape(dialect.delimiter)}]"


def _to_last(text: bytes, dialect: Dialect) -> bytes:
    """The text as far as the line of its last quote. Often only the header has any."""
    return text[: text.find(b"\n", text.rfind(dialect.quote.encode())) + 1 or None]


def _has_groups(text: bytes, delimiter: str) -> bool:
    top = re.sub(rb"(?<![^\r\n])[#%][ #%][^\r\n]*", b"", text[: 1 << 16]).strip().splitlines()
    if top and top[0].rstrip().endswith(b"}"):
        return True
    return delimiter == " " and any(
        re.match(rb'([^"]* )?[(\[{]', line) for line in top[:SAMPLE_ROWS]
    )


def _line(dialect: Dialect, *, strict: bool) -> str:
    """A pattern for a row. Unless `strict`, a cell that starts with no quote may hold one."""
    quote, escape, mark = re.escape(dialect.quote), re.escape(dialect.escape), _marks(dialect)
    letter = rf"[^{quote}{escape}{mark[1:-1]}\r\n]" + (rf"|{escape}[\s\S]" if escape else "")
    bare = f"(?:{letter})*"
    if not strict:
        bare += rf"| *[^ {quote}{mark[1:-1]}\r\n][^{mark[1:-1]}\r\n]*"
    cell = f"(?: *{dialect.quoted_cell} *|{bare})"
    return rf"(?:(?:[#%][ #%]{dialect.whole_line}|{cell}(?:{mark}{cell})*)(?:[\r\n]|\z))"


def _quoting(text: bytes, delimiter: str, options: ReadOptions) -> Dialect:
    """The plainest use of quotes under which every row is well formed."""
    given = Dialect(
        delimiter, '"' if options.quote is None else options.quote, options.escape or ""
    )
    unquoted = given._replace(quote="")
    if not given.quote or given.quote.encode() not in text:
        return unquoted
    head, dialects = _to_last(text, given), [given]
    if options.escape is None and f"\\{given.quote}".encode() in head:
        dialects.append(given._replace(escape="\\"))
    dialects += [dialect._replace(multiline=True) for dialect in dialects]
    # Most programs that write tabs never quote, so there a quote out of place is just text.
    may_be_text = delimiter == "\t" and options.quote is None and not text.lstrip().startswith(b'"')
    for strict in (True,) if may_be_text else (True, False):
        for dialect in dialects:
            if _matches(head, rf"\A{_line(dialect, strict=strict)}*\z"):
                may_swallow = dialect.multiline and options.quote is None
                return unquoted if may_swallow and _swallows_rows(text, dialect) else dialect
    if may_be_text:
        return unquoted
    line = line_at(text, _well_formed_bytes(text, given._replace(multiline=True)))
    raise InvalidData(
        f"The quote that opens on line {line} is never closed, or text follows its end. If quotes "
        "are part of the text, give the `quote` option as none. If a character stands before a "
        "quote inside a cell, give it as `escape`. If the line is a title, give `skipLines`."
    )


def _well_formed_bytes(text: bytes, dialect: Dialect) -> int:
    return len(text) - len(replaced(text, rf"\A{_line(dialect, strict=False)}*", ""))


def _swallows_rows(text: bytes, dialect: Dialect) -> bool:
    """Whether the first cell of several lines is really rows between two stray quotes."""
    start = _well_formed_bytes(text, dialect._replace(multiline=False))
    above = _cut_plainly(text[max(0, start - SAMPLE_BYTES) : start], dialect)[-1:]
    rows = _cut_plainly(text[start : start + SAMPLE_BYTES], dialect)
    if len(text) > start + SAMPLE_BYTES:
        rows.pop()  # it is cut short
    if len(rows) < 2 or len(set(map(len, above + rows[:SAMPLE_ROWS]))) > 1:
        return False
    opening_has_number, next_has_number = (any(map(NUMBER.fullmatch, row)) for row in rows[:2])
    if opening_has_number and not next_has_number:
        return False
    if opening_has_number and dialect.delimiter == "\t":
        return True
    raise InvalidData(
        f"The quote on line {line_at(text, start)} closes on a later line, and the lines between "
        'look like rows. If they are, give the `quote` option as none. If not, give it as ".'
    )


def _cut_plainly(text: bytes, dialect: Dialect) -> list[list[str]]:
    """The lines that are not blank or comments, cut as if quotes were text."""
    lines = (line.decode(errors="ignore") for line in text.splitlines())
    rows = (line for line in lines if line and (line[:2] != "# " or dialect.quote in line))
    return [line.split(dialect.delimiter) for line in rows]


def _is_padded(lines: list[str], delimiter: str) -> bool:
    """Whether spaces pad the first row or a whole column. Those of a lone cell may be its text."""
    first, *rows = [line.split(delimiter) for line in lines if delimiter in line] or [lines[:1]]
    padded = [[cell.strip(" \t\xa0") not in (cell, "") for cell in row] for row in (first, *rows)]
    return any(padded[0]) or (len(rows) > 2 and any(map(all, zip(*padded[1:], strict=False))))


def _outside_quotes(text: bytes, dialect: Dialect, change: Callable[[bytes], bytes]) -> bytes:
    """Change what is in no quoted cell, and drop the spaces around those cells."""
    if not dialect.quote:
        return change(text)
    padding = "" if dialect.delimiter == " " else " *+"
    cell = dialect.quoted_cell.replace(")*", ")*+")  # Python must not backtrack in a cell
    parts = re.split(rf"(?<![^\r\n{_marks(dialect)[1:]}){padding}({cell}){padding}".encode(), text)
    parts[::2] = change(b"\0".join(parts[::2])).split(b"\0")  # text never holds a NUL
    return b"".join(parts)


def _single_spaced(text: bytes) -> bytes:
    """The text with one space for each run of spaces and tabs, and none at a line's ends."""
    codes = np.frombuffer(text.replace(b"\t", b" "), np.uint8)
    is_gap = (codes == ord(" ")) | (codes == ord("\n")) | (codes == ord("\r"))
    is_spare = (codes == ord(" ")) & np.append(True, is_gap[:-1])
    codes = codes[~is_spare] if is_spare.any() else codes
    is_end = (codes == ord("\n")) | (codes == ord("\r"))
    is_last = (codes == ord(" ")) & np.append(is_end[1:], True)
    return (codes[~is_last] if is_last.any() else codes).tobytes()


def _unpadded(text: bytes, delimiter: str) -> bytes:
    pad = r"(?: |\xc2\xa0)" if delimiter == "\t" else r"(?:[ \t]|\xc2\xa0)"
    end = rf"^|$|[{re.escape(delimiter)}\r\n]"
    return replaced(text, rf"{pad}+({end}){pad}*|({end}){pad}+", r"\1\2")
