"""Text to syntax tree, and the wording of syntax errors."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from threading import Lock
from typing import Any

from lark import Lark, Token, UnexpectedToken

from densigraph.algorithms.kernels.disk_cache import cache_root
from densigraph.app.expressions.builder import Builder
from densigraph.app.expressions.errors import QueryError, unsupported
from densigraph.app.expressions.syntax import MAX_DEPTH, Expression, Statement
from densigraph.app.expressions.tokens import scan, unquote

MAX_CHARACTERS = 10_000_000
MAX_SUBQUERY_DEPTH = 10

_DESCRIPTIONS = {
    "NAME": "a name",
    "STRING": "a string",
    "NUMBER": "a number",
    "PARAMETER": "a $parameter",
    "PIPE": "'|'",
    "$END": "the end",
}
_EXPRESSION = {"NAME", "STRING", "NUMBER", "PARAMETER", "(", "[", "{", "-"}
_EXPRESSION |= {"TRUE", "FALSE", "NULL", "CASE", "CAST", "NOT"}
_EXPRESSION |= {"PATTERN", "SUBQUERY", "QUANTIFIER", "REDUCER", "COMPREHENSION", "PATTERN_LIST"}
_OPERATORS = {"=", "<>", "!=", "<", "<=", ">", ">=", "=~", "||", "+", "-", "*", "/", "%", "^"}
_OPERATORS |= {".", "[", "{", ":", "AND", "OR", "XOR", "NOT", "IN", "IS"}
_OPERATORS |= {"CONTAINS", "STARTS", "ENDS"}
_CLAUSES = {"MATCH", "OPTIONAL", "FILTER", "LET", "UNWIND", "FOR", "WITH", "CALL", "INSERT"}
_CLAUSES |= {"CREATE", "MERGE", "SET", "REMOVE", "DELETE", "DETACH", "NODETACH", "RETURN"}
_CLAUSES |= {"ORDER", "SKIP", "OFFSET", "LIMIT", "FOREACH", "FINISH", "NEXT", "UNION"}

# What is not supported, with advice. Each key is a pattern over the token before a syntax error,
# the token at it and the one after, joined by line ends. A group in it is the feature's name.
_UNSUPPORTED = {
    r".*\nLOAD\n": (
        "LOAD CSV",
        "Use `densigraph import`, or send the rows as a parameter to UNWIND $rows.",
    ),
    r".*\n?CONSTRAINTS?\n": (
        "A constraint",
        "Only `_id` is kept unique. Leave this statement out, and store the key as `_id` or "
        "load with MERGE.",
    ),
    r".*\n?INDEX(?:ES)?\n": ("This statement about indexes", "MATCH and MERGE need none."),
    r".*\nUSE\n": ("USE", "A statement runs on the graph that it is sent to."),
    r"OPTIONAL\nCALL\n": ("OPTIONAL CALL", "Use OPTIONAL MATCH within CALL { }."),
    r"IS\n:\n:": ("A test of a value's type", "A property has one type in the whole graph."),
    r":\n\$\n\(": ("A computed label", "Write the label out."),
    r"}\nIN\n": ("IN TRANSACTIONS", "Leave it out: a statement is one transaction."),
    r".*\n(START|BEGIN|COMMIT|ROLLBACK|SESSION)\n": ("", "Each statement is one transaction."),
    r".*\n?(EXCEPT|INTERSECT|OTHERWISE|SELECT|ALTER|UPSERT|WALK|REPEATABLE|KEEP|EXPLAIN|PROFILE|"
    r"TYPED|NORMALIZED|DIRECTED|USING)\n": ("", ""),
    r"\)\n~\n": ("An undirected edge", "Write -[]- for an edge in either direction."),
    r"\(\n\(\n": ("A path in brackets that is not between two nodes", "Write () on each side."),
    r"SHOW\n\w+\n": ("This SHOW", "There are SHOW GRAPHS, MODELS, ALGOS and TASKS."),
}
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")
_BEFORE_BRACKETS = ("REDUCER", "FOREACH", "SUBQUERY")
_WITH_PIPES = ("COMPREHENSION", "PATTERN_LIST", "REDUCER", "FOREACH")
_NAME_BEFORE = dict.fromkeys(
    ("PATH", "PATHS", "TRAIL", "INDEX", "RANGE", "TEXT", "BTREE"), frozenset("=")
)
_NAME_BEFORE["ALL"] = frozenset([*"=),.", "AS", "WHERE"])
"""Keywords that are also common names, each with the tokens before which it is a name."""
_SHORTEST = ("SHORTESTPATH", "ALLSHORTESTPATHS")
_EDGE_START = re.compile(r"<?-[-\[>]|<-\(")


_building = Lock()


def _grammar() -> tuple[Lark, dict[str, str]]:
    """The parser, and the terminal of each keyword and symbol."""
    with _building:  # or each of many first statements would build its own
        return _built_grammar()


@cache
def _built_grammar() -> tuple[Lark, dict[str, str]]:
    parser = Lark.open_from_package(
        "densigraph.app.expressions",
        "grammar.lark",
        parser="lalr",
        lexer="basic",
        start=["statement", "condition"],
        transformer=Builder(),
        cache=_cache_file(),
    )
    return parser, {terminal.pattern.value: terminal.name for terminal in parser.terminals}


def _cache_file() -> str | None:
    """Where Lark keeps its tables, which take 0.3 s to build. It rebuilds a stale file."""
    with suppress(OSError):
        cache_root().mkdir(parents=True, exist_ok=True)
        return str(cache_root() / "grammar")
    return None


def parse(text: str, checkpoint: Callable[[], object] = lambda: None) -> Statement:
    """One statement. The time that this takes grows with the length of `text`, and no faster."""
    statement: Statement = _parsed(text, "statement", checkpoint)
    return statement


def parse_expression(text: str) -> Expression:
    expression: Expression = _parsed(text, "condition")
    return expression


def _parsed(text: str, start: str, checkpoint: Callable[[], object] = lambda: None) -> Any:
    if len(text) > MAX_CHARACTERS:
        raise QueryError(
            f"A statement may be {MAX_CHARACTERS:,} characters long. "
            "Send bulk data to the nodes and edges routes."
        )
    reader, at = _Reader(text, start), len(text)
    try:
        for count, found in enumerate(scan(text)):
            at = found.start()
            reader.feed(found)
            if count % 4096 == 0:
                checkpoint()
        at = len(text.rstrip())
        return reader.parser.feed_token(Token("$END", ""))
    except UnexpectedToken:
        raise _syntax_error(text, start, at, reader.recent[-1]) from None


class _Reader:
    """Feeds the scanner's matches to the parser as its tokens."""

    def __init__(self, text: str, start: str) -> None:
        self.text = text
        grammar, self.terminals = _grammar()
        self.parser: Any = grammar.parse_interactive(start=start)  # it has no annotations
        self.open: list[str] = []
        """For each open bracket, the kind of token that began it."""
        self.recent = ["", ""]
        self.last_kind = ""

    def feed(self, found: re.Match[str]) -> None:
        text = found[0]
        value: object = text
        match found.lastgroup:
            case "symbol":
                kind = self._symbol(found)
            case "word":
                kind = self._word(found)
                text = text if kind == "NAME" else text.upper()
            case "number":
                kind, value = "NUMBER", _number(found)
            case "string":
                kind, value = "STRING", unquote(found)
            case "quoted":
                value = name = unquote(found)
                kind = "NAME" if name and "\0" not in name else "STRAY"
            case "parameter":
                kind, value = "PARAMETER", text[1:]
            case _:
                raise QueryError(f"This {text[0]} is never closed.", found.start())
        token = Token(kind, text, found.start(), end_pos=found.end())
        token.value = value
        self.parser.feed_token(token)
        self.recent, self.last_kind = [self.recent[1], found[0]], kind

    def _symbol(self, found: re.Match[str]) -> str:
        symbol, kind = found[0], self.terminals.get(found[0], "STRAY")
        if symbol == "(" and self._takes("PATTERN") and self._opens_pattern(found.start()):
            self._announce_pattern(found)
        elif symbol == "[" and self._takes("COMPREHENSION"):
            kind = self._list_kind(found.end()) or kind
        elif symbol == "|" and self._is_pipe(found):
            kind = "PIPE"
        if symbol in _OPENING:
            self.open.append(self.last_kind if self.last_kind in _BEFORE_BRACKETS else kind)
            if len(self.open) > MAX_DEPTH:
                raise QueryError(f"Brackets nest more than {MAX_DEPTH} deep.", found.start())
            if sum(map(self.open.count, ("SUBQUERY", "PATTERN_LIST"))) > MAX_SUBQUERY_DEPTH:
                message = f"Subqueries nest more than {MAX_SUBQUERY_DEPTH} deep."
                raise QueryError(message, found.start())
        elif symbol in _CLOSING and self.open:
            self.open.pop()
        return kind

    def _word(self, found: re.Match[str]) -> str:
        word = found[0].upper()
        if word in ("EXISTS", "COUNT", "COLLECT") and self._takes("SUBQUERY"):
            if self._ahead(found.end(), 1) == ["{"]:
                return "SUBQUERY"
        elif word in ("ALL", "ANY", "NONE", "SINGLE") and self._takes("QUANTIFIER"):
            if self._ahead(found.end(), 3)[::2] == ["(", "IN"]:
                return "QUANTIFIER"
        elif word == "REDUCE" and self._takes("REDUCER"):
            if self._ahead(found.end(), 1) == ["("]:
                return "REDUCER"
        elif word in _SHORTEST and self._takes("PATTERN") and self._ahead(found.end(), 1) == ["("]:
            self._announce_pattern(found)
        kind = self.terminals.get(word)
        if kind is None or not self._takes(kind):
            return "NAME"
        is_name = word in _NAME_BEFORE and set(self._ahead(found.end(), 1)) <= _NAME_BEFORE[word]
        return "NAME" if is_name else kind

    def _takes(self, kind: str) -> bool:
        return kind in self.parser.choices()

    def _announce_pattern(self, found: re.Match[str]) -> None:
        self.parser.feed_token(Token("PATTERN", "", found.start(), end_pos=found.start()))

    def _ahead(self, start: int, count: int) -> list[str]:
        return [token[0].upper() for token in islice(scan(self.text, start), count)]

    def _opens_pattern(self, at: int) -> bool:
        """Whether the bracket at `at` holds a node that an edge follows, and not an expression."""
        tokens = _outermost(scan(self.text, at), 1)
        for place, token in enumerate(tokens):
            if token[0] == ")":
                return bool(_EDGE_START.match(self._after_node(token)))
            if place == 0 and token.lastgroup not in ("word", "quoted") and token[0] not in ":{":
                return False
        return False

    def _after_node(self, closing: re.Match[str]) -> str:
        """The first character of each of the three tokens after a closing bracket."""
        return "".join(token[0][0] for token in islice(scan(self.text, closing.start()), 1, 4))

    def _list_kind(self, start: int) -> str | None:
        """Whether the bracket before `start` opens a comprehension, over a list or a pattern."""
        first, second, *_ = [*self._ahead(start, 2), "", ""]
        if first != "(" and second not in ("IN", "="):
            return None
        for token in _outermost(scan(self.text, start), 0):
            if token[0] in (",", "]"):
                return None
            if token[0].upper() in ("WHERE", "|"):
                return "COMPREHENSION" if second == "IN" and first != "(" else "PATTERN_LIST"
        return None

    def _is_pipe(self, found: re.Match[str]) -> bool:
        """Whether a bar comes before a comprehension's value, and not between labels as in :A|B."""
        if not self.open or self.open[-1] not in _WITH_PIPES:
            return False
        follows_label = self.recent[0] in (":", "|") and not self.text[found.start() - 1].isspace()
        return not follows_label or self._ahead(found.end(), 2)[1:] in (["."], ["("])


def _outermost(tokens: Iterator[re.Match[str]], level: int) -> Iterator[re.Match[str]]:
    """The tokens that stand within `level` brackets, with the bracket that closes them."""
    depth = 0
    for token in tokens:
        if depth == level:
            yield token
        depth += (token[0] in _OPENING) - (token[0] in _CLOSING)
        if depth > MAX_DEPTH:
            return


def _number(found: re.Match[str]) -> int | float:
    whole = found[0].isdigit()
    if whole and len(found[0]) <= 19 and int(found[0]) <= 2**63:
        return int(found[0])
    if whole or math.isinf(float(found[0])):
        raise QueryError("This number does not fit in 64 bits.", found.start())
    return float(found[0])


def _syntax_error(text: str, start: str, at: int, previous: str) -> QueryError:
    rest = scan(text[at : at + 200])
    found, following = (token[0] if (token := next(rest, None)) else "" for _ in range(2))
    for pattern, (feature, advice) in _UNSUPPORTED.items():
        if known := re.match(pattern, f"{previous}\n{found}\n{following}".upper()):
            return unsupported(feature or known[1], at, advice)
    if previous == ";":
        return QueryError("Send one statement at a time.", at)
    met = repr(found[:40]) if found else "the end"
    return QueryError(f"Expected {_expected(text, start, at)}, but found {met}.", at)


def _expected(text: str, start: str, at: int) -> str:
    """What may stand at `at`. The text is parsed anew: a refused token leaves rules reduced."""
    reader = _Reader(text, start)
    for found in scan(text):
        if found.start() >= at:
            break
        reader.feed(found)
    written = {name: text for text, name in reader.terminals.items()}
    choices = {written.get(name, name) for name in reader.parser.accepts()} - {";"}
    phrases = []
    if {"CASE", "("} <= choices:
        phrases, choices = ["an expression"], choices - _EXPRESSION
    elif "XOR" in choices:
        phrases, choices = ["an operator"], choices - _OPERATORS
    if {"MATCH", "RETURN"} <= choices:
        phrases, choices = [*phrases, "a clause such as MATCH or RETURN"], choices - _CLAUSES
    for choice in sorted(choices, key=lambda choice: (choice == "$END", choice)):
        phrases.append(_DESCRIPTIONS.get(choice, choice if choice.isalpha() else f"'{choice}'"))
    return " or ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
