"""GQL text as tokens, and a script as statements."""

import re
from collections.abc import Iterator

from densigraph.app.expressions.errors import QueryError

_TOKEN = re.compile(
    r"""
      (?P<blank> \s+ | //[^\r\n]* | /\*.*?\*/ )
    | (?P<number> (?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+) (?:[eE][+-]?[0-9]+)? (?!\w) )
    | (?P<word> [^\W\d]\w* )
    | (?P<parameter> \$\w+ )
    | (?P<string> '(?:[^'\\]++|\\.|'')*+' | "(?:[^"\\]++|\\.|"")*+" )
    | (?P<quoted> `(?:[^`\\]++|\\.|``)*+` )
    | (?P<unclosed> (?:['"`]|/\*).* )
    | (?P<symbol> <> | <= | >= | != | =~ | \|\| | \+= | \.\. | \w+ | . )
    """,
    re.VERBOSE | re.DOTALL,
)
_LINE = re.compile(r"[^\r\n]*")
_REST_OF_EDGE = re.compile(
    r"""
    -- (?: \s*+ (?: > | (?: [*+] | \{[\d,\s]*+\} ) \s*+ \( )
         | (?: \s++ | //[^\r\n]*+ ){0,20}+ \(
         | [ \t]*+ /\*
         | \[ )
    """,
    re.VERBOSE,
)
_ESCAPE = re.compile(r"""\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{6}|.)|''|""|``""", re.DOTALL)
_ESCAPED = dict(zip("\\'\"`tnrbf", "\\'\"`\t\n\r\b\f", strict=True))


def scan(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    """The tokens of `text` without blanks and comments. `lastgroup` is each one's kind."""
    previous = ""
    while token := _TOKEN.match(text, start):
        if token[0] == "-" and _opens_comment(text, start, previous):
            start = next(_LINE.finditer(text, start)).end()
            continue
        start = token.end()
        if token.lastgroup != "blank":
            previous = token[0]
            yield token


def _opens_comment(text: str, at: int, previous: str) -> bool:
    """Whether two dashes at `at` open a comment, as in GQL, and are not an edge, as in Cypher.

    They are an edge wherever they could be one, however the lines break. Between two operands
    with no space, as in `5--3`, they are two minus signs.
    """
    if not text.startswith("--", at):
        return False
    if previous == "<" or text.startswith("-->", at):
        return False
    if previous in (")", "]") and _REST_OF_EDGE.match(text, at):
        return False
    after = text[at + 2 : at + 3]
    return previous in ("", ";", ",") or text[at - 1].isspace() or after.strip() in ("", "-")


def unquote(token: re.Match[str]) -> str:
    """The text that a string or a `quoted name` stands for."""
    quote, inside = token[0][0], token[0][1:-1]

    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        if code is None:
            return quote if escape[0][0] == quote else escape[0]
        if code in _ESCAPED:
            return _ESCAPED[code]
        if len(code) > 1 and int(code[1:], 16) <= 0x10FFFF:
            return chr(int(code[1:], 16))
        at = token.start() + 1 + escape.start()
        raise QueryError(f"\\{code} is not an escape. Write a backslash as \\\\.", at)

    try:  # JSON writers escape a character past U+FFFF as a pair of surrogates
        return _ESCAPE.sub(character, inside).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        raise QueryError("This string holds half a surrogate pair.", token.start()) from None


def split_script(text: str) -> tuple[list[tuple[int, int]], int | None]:
    """The spans of the statements that end in `;`, and the start of an unfinished last one."""
    spans, start = [], None
    for token in scan(text):
        if token[0] != ";":
            start = token.start() if start is None else start
        elif start is not None:
            spans.append((start, token.start()))
            start = None
    return spans, start
