"""Text to syntax tree, and the wording of syntax errors."""

import math
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import orjson
from lark import Lark, Token, UnexpectedToken

from densigraph.app.gql.builder import Builder
from densigraph.app.gql.errors import QueryError, outside_subset, unknown
from densigraph.app.gql.syntax import MAX_DEPTH, Statement
from densigraph.app.gql.tokens import scan, unquote

MAX_CHARACTERS = 10_000_000
MAX_PARAMETER_BYTES = 100_000_000
"""Of the parameters as JSON, each counted once for each use."""

_DESCRIPTIONS = {
    "NAME": "a name",
    "STRING": "a string",
    "NUMBER": "a number",
    "PARAMETER": "a $parameter",
    "$END": "the end",
}
_EXPRESSION = {"NAME", "STRING", "NUMBER", "PARAMETER", "(", "[", "{", "-"}
_EXPRESSION |= {"TRUE", "FALSE", "NULL", "CASE", "CAST", "NOT"}
_OPERATORS = {"=", "<>", "!=", "<", "<=", ">", ">=", "||", "+", "-", "*", "/", "%", ".", "[", ":"}
_OPERATORS |= {"AND", "OR", "XOR", "NOT", "IN", "IS", "CONTAINS", "STARTS", "ENDS"}

# What is not in the subset, as patterns over the token before a syntax error, the token at it
# and the one after, joined by line ends. None stands for the word that the pattern captures.
_WORDS = (
    "OPTIONAL|WITH|NEXT|LET|FOR|UNWIND|UNION|EXCEPT|INTERSECT|OTHERWISE|USE|SELECT|CREATE|DROP|"
    "ALTER|MERGE|UPSERT|FINISH|HAVING|SHORTEST|ANY|WALK|TRAIL|SIMPLE|ACYCLIC|REPEATABLE|DIFFERENT|"
    "KEEP|START|COMMIT|ROLLBACK|SESSION|EXPLAIN|PROFILE|LOAD|TYPED|NORMALIZED|DIRECTED"
)
_OUTSIDE = {
    rf".*\n({_WORDS})\n": None,
    r"(EXISTS|VALUE|COUNT|CALL)\n[{(]\n|\(\nMATCH\n|MATCH\n\(\n": "A subquery",
    r"[->)]\n[{+*?]\n|.*\n\*\n(\d+|\.|\])$": "A path of variable length",
    r"(MATCH|,)\n\w+\n=$": "A path variable",
    r"MATCH\nALL\n": "A path search",
    r".*\n~\n": "An undirected edge",
    r".+\nCALL\n": "A CALL that is not the first clause",
    r".*\n(ORDER\nBY|(LIMIT|SKIP|OFFSET)\n[\d$])": "ORDER BY, SKIP or LIMIT elsewhere than after "
    "RETURN or YIELD, once each and in that order,",
    r"SHOW\n(GRAPHS?|SCHEMA|INDEX|LABELS)\n": "This SHOW",
}


@cache
def _grammar() -> tuple[Lark, dict[str, str]]:
    """The parser, and the terminal of each keyword and symbol."""
    parser = Lark.open_from_package(
        "densigraph.app.gql", "grammar.lark", parser="lalr", lexer="basic", transformer=Builder()
    )
    return parser, {terminal.pattern.value: terminal.name for terminal in parser.terminals}


def parse(
    text: str, parameters: Mapping[str, Any], checkpoint: Callable[[], object] = lambda: None
) -> Statement:
    """One statement, with its parameters put in as literals. Linear in the length of `text`."""
    if len(text) > MAX_CHARACTERS:
        raise QueryError(
            f"A statement may be {MAX_CHARACTERS:,} characters long. "
            "Send bulk data to the nodes and edges routes."
        )
    reader = _Reader(parameters)
    parser = _grammar()[0].parse_interactive()
    previous, at = "", len(text)
    try:
        for count, found in enumerate(scan(text)):
            at = found.start()
            parser.feed_token(reader.token(found, parser))
            previous = found[0]
            if count % 4096 == 0:
                checkpoint()
        at = len(text.rstrip())
        statement: Statement = parser.feed_token(Token("$END", ""))
    except UnexpectedToken:
        raise _syntax_error(text, at, previous, parameters) from None
    return statement


class _Reader:
    """Turns the scanner's matches into the parser's tokens."""

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        self.parameters = parameters
        self.terminals = _grammar()[1]
        self.sizes: dict[str, int] = {}
        self.bytes_used = self.depth = 0

    def token(self, found: re.Match[str], parser: Any) -> Token:
        spelling = found[0]
        value: object = spelling
        match found.lastgroup:
            case "symbol":
                kind = self.terminals.get(spelling, "STRAY")
                self._nest(spelling, found.start())
            case "word":
                kind = self.terminals.get(spelling.upper(), "NAME")
                if kind in parser.choices():
                    spelling = spelling.upper()
                else:
                    kind = "NAME"
            case "number":
                kind, value = "NUMBER", _number(found)
            case "string":
                kind, value = "STRING", unquote(found)
            case "quoted":
                kind, value = "NAME" if len(spelling) > 2 else "STRAY", unquote(found)
            case "parameter":
                kind, value = "PARAMETER", self._parameter(spelling[1:], found.start())
            case "cypher":
                raise QueryError(
                    "GQL writes an edge as ->, <- or -; two dashes open a comment.", found.start()
                )
            case _:
                raise QueryError(f"This {spelling[0]} is never closed.", found.start())
        token = Token(kind, spelling, found.start(), end_pos=found.end())
        token.value = value
        return token

    def _nest(self, symbol: str, at: int) -> None:
        self.depth += (symbol in ("(", "[", "{")) - (symbol in (")", "]", "}"))
        if self.depth > MAX_DEPTH:
            raise QueryError(f"Brackets nest more than {MAX_DEPTH} deep.", at)

    def _parameter(self, name: str, at: int) -> object:
        if name not in self.parameters:
            raise unknown("parameter", name, self.parameters, at)
        if name not in self.sizes:
            try:
                self.sizes[name] = len(orjson.dumps(self.parameters[name]))
            except orjson.JSONEncodeError as error:
                raise QueryError(f"${name} cannot be used: {error}.", at) from None
        self.bytes_used += self.sizes[name]
        if self.bytes_used > MAX_PARAMETER_BYTES:
            raise QueryError(f"The parameters come to over {MAX_PARAMETER_BYTES:,} bytes.", at)
        return self.parameters[name]


def _number(found: re.Match[str]) -> int | float:
    whole = found[0].isdigit()
    if whole and len(found[0]) <= 19 and int(found[0]) <= 2**63:
        return int(found[0])
    if whole or math.isinf(float(found[0])):
        raise QueryError("This number does not fit in 64 bits.", found.start())
    return float(found[0])


def _syntax_error(text: str, at: int, previous: str, parameters: Mapping[str, Any]) -> QueryError:
    rest = scan(text[at : at + 200])
    found, following = (token[0] if (token := next(rest, None)) else "" for _ in range(2))
    for pattern, feature in _OUTSIDE.items():
        if known := re.match(pattern, f"{previous}\n{found}\n{following}".upper()):
            return outside_subset(feature or known[1], at)
    if previous == ";":
        return QueryError("Send one statement at a time.", at)
    met = repr(found[:40]) if found else "the end"
    return QueryError(f"Expected {_expected(text[:at], parameters)}, but found {met}.", at)


def _expected(beginning: str, parameters: Mapping[str, Any]) -> str:
    """What may follow `beginning`. It is parsed anew: a refused token leaves rules reduced."""
    grammar, terminals = _grammar()
    reader = _Reader(parameters)
    parser: Any = grammar.parse_interactive()  # its methods have no annotations
    for found in scan(beginning):
        parser.feed_token(reader.token(found, parser))
    spelled = {name: spelling for spelling, name in terminals.items()}
    choices = {spelled.get(name, name) for name in parser.accepts()} - {";"}
    phrases = []
    if {"CASE", "("} <= choices:
        phrases, choices = ["an expression"], choices - _EXPRESSION
    elif "XOR" in choices:
        phrases, choices = ["an operator"], choices - _OPERATORS
    for choice in sorted(choices, key=lambda choice: (choice == "$END", choice)):
        phrases.append(_DESCRIPTIONS.get(choice, choice if choice.isalpha() else f"'{choice}'"))
    return " or ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
