"""The syntax tree, which is the same for GQL's and Cypher's way of writing a thing.

Offsets count characters from the start of the statement's text.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from densigraph.app.expressions.errors import QueryError

MAX_DEPTH = 100
MAX_TERMS = 10_000
AGGREGATES = (
    *("count", "collect", "collect_list", "sum", "avg", "min", "max"),
    *("stdev", "stdevp", "stddev_samp", "stddev_pop"),
    *("percentilecont", "percentiledisc", "percentile_cont", "percentile_disc"),
)
RANDOM = ("rand", "randomuuid")
_SAFE = {"literal", "parameter", "variable", "property", "labeled", "label", "IS NULL"}
_SAFE |= {"AND", "OR", "NOT", "XOR", "=", "<>", "<", "<=", ">", ">=", "IN"}


@dataclass(eq=False)
class Expression:
    """An operator with its operands.

    `detail` is a literal's value; the name of a variable, parameter, property, label, function or
    type; a map's keys; the variables that a `loop` or a `let` defines for its first operand; or a
    `Subquery`. Lists and maps of literals are already literals.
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
        """Equal for two expressions that differ only in how they are written."""
        return self.operator, repr(self.detail), *(operand.meaning for operand in self.operands)

    @cached_property
    def variables(self) -> frozenset[str]:
        """The variables that it reads. A subquery gives all that it names, its own too."""
        if self.operator == "variable":
            return frozenset([self.detail])
        if self.operator == "subquery":
            return frozenset(names_in(self.detail.clauses))
        read = [operand.variables for operand in self.operands]
        if self.operator in ("loop", "let"):
            read[0] -= set(self.detail)
        return frozenset[str]().union(*read)

    @cached_property
    def can_fail(self) -> bool:
        """Whether some values could make it fail, or take long."""
        return self.operator not in _SAFE or any(operand.can_fail for operand in self.operands)

    @cached_property
    def is_random(self) -> bool:
        if self.operator == "function" and self.detail in RANDOM:
            return True
        return any(operand.is_random for operand in self.operands)

    @property
    def is_aggregate(self) -> bool:
        return self.operator in ("function", "distinct") and self.detail in AGGREGATES

    def walk(self) -> Iterator["Expression"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def conjuncts(self) -> list["Expression"]:
        """The tests that AND joins here, or else this one."""
        if self.operator != "AND":
            return [self]
        return [test for operand in self.operands for test in operand.conjuncts()]

    def made(self, operator: str, *operands: "Expression", detail: object = None) -> "Expression":
        """Another expression in this one's place."""
        return Expression(operator, operands, detail, self.start_pos, self.end_pos)

    def literal(self, value: object) -> "Expression":
        """A literal in this expression's place."""
        return self.made("literal", detail=value)


def variable(name: str, at: int = 0) -> Expression:
    return Expression("variable", (), name, at, at)


def hidden(role: str, number: int = 0) -> str:
    """The name of a variable that no statement can write, since a name has no NUL."""
    return f"\0{role}{number}"


def is_hidden(name: str) -> bool:
    return name.startswith("\0")


class Hops(NamedTuple):
    """How many edges a pattern of variable length stands for."""

    least: int
    most: int | None


class Pattern(NamedTuple):
    """A node or an edge in a path. One that was given no variable has a hidden one."""

    variable: str
    labels: Expression | None
    properties: Expression | None
    """A map, or a parameter that holds one."""
    where: Expression | None
    at: int
    direction: Literal["right", "left", "any"] | None = None
    """None for a node."""
    hops: Hops | None = None
    end: int = 0


class Path(NamedTuple):
    elements: list[Pattern]
    """Nodes at even places, and edges between them."""
    variable: str | None = None
    shortest: Literal["any", "all"] | None = None
    mode: str = "TRAIL"
    is_narrowed: bool = False
    """Whether the WHERE of its MATCH narrows its search, as after Cypher's `shortestPath`."""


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

    @property
    def writes(self) -> bool:
        return self.procedure[2:] == ["write"]


class Match(NamedTuple):
    paths: list[Path]
    where: Expression | None
    optional: bool = False


class Filter(NamedTuple):
    condition: Expression


class Let(NamedTuple):
    variable: str
    value: Expression


class Unwind(NamedTuple):
    variable: str
    items: Expression


class Insert(NamedTuple):
    paths: list[Path]


class SetProperties(NamedTuple):
    target: Expression
    values: Expression
    """A map, a node or an edge."""
    replace: bool = False
    """Remove the properties that `values` does not have."""


class SetLabels(NamedTuple):
    target: Expression
    labels: Expression
    present: bool


class Set(NamedTuple):
    """SET, and REMOVE, which sets a property to null."""

    changes: list[SetProperties | SetLabels]


class Merge(NamedTuple):
    path: Path
    on_create: list[Set]
    on_match: list[Set]


class Delete(NamedTuple):
    targets: list[Expression]
    detach: bool


class Item(NamedTuple):
    expression: Expression
    alias: str | None


class Sort(NamedTuple):
    expression: Expression
    descending: bool
    nulls_first: bool


class Projection(NamedTuple):
    """RETURN and WITH. ORDER BY, SKIP or LIMIT as a clause of its own is a `WITH *`."""

    items: list[Item]
    star: bool = False
    distinct: bool = False
    grouping: list[Expression] | None = None
    having: Expression | None = None
    ordering: tuple[Sort, ...] = ()
    skip: Expression | None = None
    limit: Expression | None = None
    where: Expression | None = None
    returns: bool = False
    follows_sort: bool = False
    """Whether an earlier ORDER BY gave its rows their order. The plan sets it."""


class Union(NamedTuple):
    branches: list[list["Clause"]]
    distinct: bool
    at: int


class Nested(NamedTuple):
    """`CALL { … }` and FOREACH: clauses that run for each row on its own."""

    clauses: list["Clause"]
    imports: list[str] | Literal["all"] | None
    """The variables that they see. None if the statement does not say."""
    at: int


class Finish(NamedTuple):
    """Ends a statement that returns no rows."""


Change = Insert | Merge | Set | Delete
Clause = Match | Filter | Let | Unwind | Projection | Union | Call | Nested | Change | Finish


class Subquery(NamedTuple):
    kind: Literal["exists", "count", "collect"]
    clauses: list[Clause]
    defines: bool = True
    """False for a pattern as a test, whose variables must all be defined already."""


class Query(NamedTuple):
    clauses: list[Clause]
    writes: bool
    """Whether any clause may change the graph."""


class Command(NamedTuple):
    name: str
    subject: Expression | None = None
    conditional: bool = False
    """Whether it has IF EXISTS or IF NOT EXISTS."""


Statement = Query | Command


def returns(clauses: list[Clause]) -> bool:
    """Whether the clauses end with a result."""
    last = clauses[-1]
    return isinstance(last, Union) or (isinstance(last, Projection) and last.returns)


def flattened(clauses: list[Clause]) -> Iterator[Clause]:
    """The clauses, with those of each UNION and each nested clause in its place."""
    for clause in clauses:
        if isinstance(clause, Union):
            for branch in clause.branches:
                yield from flattened(branch)
        elif isinstance(clause, Nested):
            yield from flattened(clause.clauses)
        else:
            yield clause


def subqueries_in(part: object) -> Iterator[Expression]:
    """The outermost subqueries, and patterns within expressions, in any part of a syntax tree."""
    if isinstance(part, Expression):
        yield from (each for each in part.walk() if each.operator == "subquery")
    elif isinstance(part, list | tuple):
        for member in part:
            yield from subqueries_in(member)


def names_in(part: object) -> Iterator[str]:
    """The variables that any part of a syntax tree reads, or has in its patterns."""
    if isinstance(part, Expression):
        yield from part.variables
    elif isinstance(part, list | tuple):
        if isinstance(part, Pattern):
            yield part.variable
        for member in part:
            yield from names_in(member)
