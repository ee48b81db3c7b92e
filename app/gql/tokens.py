"""GQL text as tokens, and a script as statements."""

import re
from collections.abc import Iterator

from densigraph.app.gql.errors import QueryError

# In GQL `--` opens a comment, so Cypher's `(a)-->(b)` would lose its second half in silence.
_TOKEN = re.compile(
    r"""
      (?P<cypher> <-- | --> | (?:(?<=\))|(?<=\)[ ])) --[ ]?\( )
    | (?P<blank> \s+ | (?://|--)[^\r\n]* | /\*.*?\*/ )
    | (?P<number> (?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+) (?:[eE][+-]?[0-9]+)? (?!\w) )
    | (?P<word> [^\W\d]\w* )
    | (?P<parameter> \$\w+ )
    | (?P<string> '(?:[^'\\]++|\\.|'')*+' | "(?:[^"\\]++|\\.|"")*+" )
    | (?P<quoted> `(?:[^`\\]++|\\.|``)*+` )
    | (?P<unclosed> (?:['"`]|/\*).* )
    | (?P<symbol> <> | <= | >= | != | \|\| | \+= | \w+ | . )
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"""\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{6}|.)|''|""|``""", re.DOTALL)
_ESCAPED = dict(zip("\\'\"`tnrbf", "\\'\"`\t\n\r\b\f", strict=True))


def scan(text: str) -> Iterator[re.Match[str]]:
    """The tokens of `text` without blanks and comments. `lastgroup` is each one's kind."""
    return (token for token in _TOKEN.finditer(text) if token.lastgroup != "blank")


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
