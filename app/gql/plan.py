"""The plan of a statement: its steps, each with what the steps after it need of its rows."""

from typing import NamedTuple

from densigraph.app.expressions import syntax
from densigraph.app.expressions.syntax import Clause, Expression
from densigraph.app.expressions.values import Mask


class Needs(NamedTuple):
    """What later steps can tell of a step's rows. What they cannot tell, it need not make."""

    order: bool = True
    duplicates: bool = True
    """Whether it matters how often a row comes. If not, a path is searched for and not listed."""
    all_rows: bool = True
    """False before a LIMIT that takes the first rows as they come."""
    variables: frozenset[str] | None = frozenset()
    """None for all that have a name."""
    answered: Mask | None = None
    """Under EXISTS, the outer rows that have a match so far, and so need no more."""

    def reads(self, name: str) -> bool:
        return not syntax.is_hidden(name) if self.variables is None else name in self.variables

    def also_reading(self, part: object) -> "Needs":
        if self.variables is None:
            return self
        return self._replace(variables=self.variables.union(syntax.names_in(part)))


class Step(NamedTuple):
    clause: Clause
    needs: Needs


def plan(clauses: list[Clause], last: Needs) -> list[Step]:
    """The steps in order. A FILTER straight after a MATCH becomes part of it."""
    steps = []
    for clause in reversed(_with_sorts_marked(_joined(clauses))):
        steps.append(Step(clause, last))
        last = _needs_of(clause, last)
    return steps[::-1]


def _aggregates_of(clause: syntax.Projection) -> list[Expression]:
    """The calls of aggregates in any part of the clause."""
    items = [item.expression for item in clause.items]
    parts = [*items, *(sort.expression for sort in clause.ordering), clause.having, clause.where]
    return [call for part in parts if part for call in part.walk() if call.is_aggregate]


def has_aggregate(expression: Expression) -> bool:
    return any(part.is_aggregate for part in expression.walk())


def is_grouped(clause: syntax.Projection) -> bool:
    explicit = clause.distinct or clause.grouping is not None or clause.having is not None
    return explicit or any(has_aggregate(item.expression) for item in clause.items)


def _joined(clauses: list[Clause]) -> list[Clause]:
    joined: list[Clause] = []
    for clause in clauses:
        match joined[-1:], clause:
            case [syntax.Match(where=where, optional=False) as match], syntax.Filter(test) if (
                not any(path.is_narrowed for path in match.paths)
            ):
                joined[-1] = match._replace(where=test.made("AND", where, test) if where else test)
            case _:
                joined.append(clause)
    return joined


def _with_sorts_marked(clauses: list[Clause]) -> list[Clause]:
    """The clauses, with `follows_sort` set on each projection after an ORDER BY."""
    marked, is_sorted = [], False
    for clause in clauses:
        if isinstance(clause, syntax.Projection):
            clause = clause._replace(follows_sort=is_sorted)
            is_sorted |= bool(clause.ordering)
        marked.append(clause)
    return marked


def _needs_of(clause: Clause, after: Needs) -> Needs:
    """What a clause, with all that follows it, needs of the rows that it is given."""
    match clause:
        case syntax.Projection():
            return _needs_of_projection(clause, after)
        case syntax.Match() | syntax.Filter() | syntax.Let() | syntax.Unwind():
            is_random = any(part.is_random for part in clause if isinstance(part, Expression))
            return after.also_reading(clause)._replace(duplicates=after.duplicates or is_random)
        case syntax.Union() | syntax.Nested():
            return Needs(variables=None)
    return Needs(variables=after.variables).also_reading(clause)


def _needs_of_projection(clause: syntax.Projection, after: Needs) -> Needs:
    read = None if clause.star else frozenset(syntax.names_in(clause))
    is_random = any(item.expression.is_random for item in clause.items)
    if is_grouped(clause):
        calls = [call for call in _aggregates_of(clause) if call.operator != "distinct"]
        return Needs(
            order=clause.follows_sort or any(call.detail.startswith("collect") for call in calls),
            duplicates=is_random or any(call.detail not in ("min", "max") for call in calls),
            variables=read,
        )
    is_paged = bool(clause.skip or clause.limit)
    return Needs(
        order=after.order or is_paged,
        duplicates=after.duplicates or is_paged or is_random,
        all_rows=bool(clause.ordering) or (after.all_rows and not clause.limit),
        variables=read,
    )
