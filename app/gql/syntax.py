"""The syntax tree. Offsets count characters from the start of the statement's text."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from densigraph.app.gql.errors import QueryError

MAX_DEPTH = 100
MAX_TERMS = 10_000


@dataclass(eq=False)
class Expression:
    """An operator with its operands.

    `detail` is a literal's value, the name of a variable, property, label, function or type, or
    a map's keys. Parameters, and lists and maps of literals, are already literals.
    """

    operator: str
    operands: tuple["Expression", ...]
    detail: Any
    start_pos: int
    end_pos: int

    def __post_init__(self) -> None:
        self.depth: int = 1
        self.terms: int = 1
        for operand in self.operands:
            self.depth, self.terms = max(self.depth, operand.depth + 1), self.terms + operand.terms
        if self.depth > MAX_DEPTH:
            raise QueryError(f"This expression nests more than {MAX_DEPTH} deep.", self.start_pos)
        if self.terms > MAX_TERMS:
            raise QueryError(f"This expression has more than {MAX_TERMS:,} terms.", self.start_pos)

    @cached_property
    def meaning(self) -> tuple[object, ...]:
        """Equal for two expressions that differ only in spelling. 1, 1.0 and true are three."""
        return self.operator, repr(self.detail), *(operand.meaning for operand in self.operands)

    def walk(self) -> Iterator["Expression"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def literal(self, value: object) -> "Expression":
        """A literal in this expression's place."""
        return Expression("literal", (), value, self.start_pos, self.end_pos)

    def entries(self) -> dict[str, "Expression"]:
        """The keys and values of a map."""
        if self.operator == "map":
            return dict(zip(self.detail, self.operands, strict=True))
        if self.operator == "literal" and isinstance(self.detail, dict):
            return {key: self.literal(value) for key, value in self.detail.items()}
        raise QueryError("Properties are given as a map, such as {name: 'A'}.", self.start_pos)


class Pattern(NamedTuple):
    """A node or an edge in a path."""

    variable: str | None
    labels: Expression | None
    properties: dict[str, Expression]
    where: Expression | None
    at: int
    direction: Literal["right", "left", "any"] | None = None
    """None for a node."""


Path = list[Pattern]
"""Nodes at even places, and edges between them."""


class Yielded(NamedTuple):
    column: str
    variable: str
    at: int


class Call(NamedTuple):
    procedure: list[str]
    """The parts of its dotted name."""
    arguments: list[Expression]
    yields: list[Yielded]
    """Empty for every column."""
    at: int


class Match(NamedTuple):
    paths: list[Path]
    where: Expression | None


class Filter(NamedTuple):
    condition: Expression


class Insert(NamedTuple):
    paths: list[Path]


class SetProperties(NamedTuple):
    variable: Expression
    values: dict[str, Expression]
    replace: bool = False
    """Remove the properties that `values` does not name."""


class SetLabels(NamedTuple):
    variable: Expression
    labels: Expression
    present: bool


class Set(NamedTuple):
    """SET, and REMOVE, which sets a property to null."""

    changes: list[SetProperties | SetLabels]


class Delete(NamedTuple):
    variables: list[Expression]
    detach: bool


class Item(NamedTuple):
    expression: Expression
    alias: str | None


class Sort(NamedTuple):
    expression: Expression
    descending: bool
    nulls_first: bool


class Return(NamedTuple):
    items: list[Item]
    """Empty for `*`."""
    distinct: bool = False
    grouping: list[Expression] | None = None
    ordering: tuple[Sort, ...] = ()
    skip: int = 0
    limit: int | None = None


Clause = Match | Filter | Insert | Set | Delete


class Query(NamedTuple):
    call: Call | None
    clauses: list[Clause]
    result: Return | None

    @property
    def changes(self) -> bool:
        """Whether a clause changes the graph."""
        return any(isinstance(clause, Insert | Set | Delete) for clause in self.clauses)


class Command(NamedTuple):
    name: Literal["show algos", "describe algo", "show tasks", "stop"]
    subject: str = ""
    at: int = 0


Statement = Query | Command
