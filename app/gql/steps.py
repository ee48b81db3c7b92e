"""Runs a plan: chains its steps, and holds those that are too small for a file of their own.

A step that only reads is lazy, and takes a batch when it is asked for one. A change first takes
all its rows, so that no earlier step sees it.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from densigraph.app.expressions import syntax, values
from densigraph.app.expressions.errors import QueryError, unknown
from densigraph.app.expressions.limits import Limits
from densigraph.app.expressions.rows import Rows, Shared, gathered, in_parts
from densigraph.app.expressions.syntax import Expression
from densigraph.app.gql.deletion import Deletions
from densigraph.app.gql.insertion import insert
from densigraph.app.gql.matching import match
from densigraph.app.gql.merging import merge
from densigraph.app.gql.plan import Needs, Step, plan
from densigraph.app.gql.projection import project
from densigraph.app.gql.run import OUTER_ROW, Batches, Run, integers, numbered, without
from densigraph.app.gql.starts import equal_pairs
from densigraph.app.gql.updates import update
from densigraph.graph_store.transaction import Transaction

Caller = Callable[[Run, syntax.Call, Rows], Batches]


class Steps(Run):
    """A run that can take clauses, and so also the subqueries in its expressions."""

    def __init__(
        self,
        text: str,
        parameters: Mapping[str, Any],
        transaction: Transaction,
        limits: Limits,
        call: Caller | None = None,
    ) -> None:
        """`call` runs procedures. A statement that has no CALL needs none."""
        super().__init__(text, parameters, transaction, limits)
        self.call, self.deletions = call, Deletions()

    def rows(self, steps: list[Step], batches: Batches, outer: Rows | None = None) -> Batches:
        """The rows after these steps. `outer` has the rows around a subquery."""
        for step in steps:
            batches = self._step(step, batches, outer)
        return batches

    def subquery(self, expression: Expression, rows: Rows) -> pa.Array:
        kind, clauses, defines = expression.detail
        if not defines:
            _check_defined(expression, rows)
        outer = numbered(rows.only(sorted(expression.variables)), OUTER_ROW)
        answered = np.zeros(rows.size, np.bool_)
        needs = Needs(order=kind == "collect")
        if kind == "exists":
            needs = needs._replace(duplicates=False, answered=answered)
        batches = self.rows(plan(clauses, needs), iter([outer]), outer)
        if kind == "collect":
            return self._collected(gathered(batches, self.limits), rows.size)
        if kind == "count":
            each = (
                np.bincount(integers(batch, OUTER_ROW), minlength=rows.size) for batch in batches
            )
            return pa.array(sum(each))
        for batch in batches:
            answered[integers(batch, OUTER_ROW)] = True
            if answered.all():
                break
        return pa.array(answered)

    def _collected(self, found: Rows, size: int) -> pa.Array:
        names = [name for name in found.columns if name != OUTER_ROW]
        if len(names) != 1:
            raise QueryError("COLLECT { } ends with a RETURN of one column.")
        owners = integers(found, OUTER_ROW)
        items = found.take(np.argsort(owners, kind="stable")).array(names[0], self.limits)
        return values.list_array(np.bincount(owners, minlength=size), items)

    def _step(self, step: Step, batches: Batches, outer: Rows | None) -> Batches:
        clause, needs = step
        match clause:
            case syntax.Match():
                return match(self, clause, batches, needs)
            case syntax.Filter():
                return self.filtered(batches, clause.condition)
            case syntax.Let():
                return self._let(clause, batches)
            case syntax.Unwind():
                return self._unwind(clause, batches)
            case syntax.Projection():
                return project(self, clause, batches, outer)
            case syntax.Nested() if not _changes(clause):
                return (rows for batch in batches for rows in self._nested(clause, batch))
        rows = gathered(batches, self.limits)
        match clause:
            case syntax.Nested():
                return iter(list(self._nested(clause, rows)))
            case syntax.Union():
                return self._union(clause, rows, outer)
            case syntax.Call():
                assert self.call
                return self.call(self, clause, rows)
            case syntax.Insert():
                rows = insert(self, clause.paths, rows)
            case syntax.Merge():
                rows = merge(self, clause, rows)
            case syntax.Set():
                update(self, clause, rows)
            case syntax.Delete():
                self.deletions.mark(self, clause, rows)
        return rows.batches(self.most_batch_rows)

    def _let(self, clause: syntax.Let, batches: Batches) -> Batches:
        def defined(rows: Rows) -> Rows:
            _check_new(clause.variable, rows, clause.value)
            return rows.defining({clause.variable: self.shared(clause.value, rows)})

        for batch in batches:
            yield from in_parts(batch, defined)

    def _unwind(self, clause: syntax.Unwind, batches: Batches) -> Batches:
        for batch in batches:
            _check_new(clause.variable, batch, clause.items)
            for rows, lists in in_parts(batch, lambda rows: (rows, self.lists(clause.items, rows))):
                for owners, places in self.spread(lists.lengths):
                    items = Shared(lists.items, lists.starts[owners] + places)
                    yield rows.take(owners).defining({clause.variable: items})

    def _nested(self, clause: syntax.Nested, rows: Rows) -> Batches:
        """Each row with each that the clauses return for it, or alone if they have no RETURN."""
        seen = rows.only(_imports(clause, rows))
        runs_once = not seen.columns and not _changes(clause)
        outer = numbered(seen.slice(0, 1) if runs_once else seen, OUTER_ROW)
        batches = self.rows(plan(clause.clauses, Needs()), iter([outer]), outer)
        found = gathered(batches, self.limits)
        if not syntax.returns(clause.clauses):
            yield from rows.batches(self.most_batch_rows)
            return
        for name in found.columns.keys() & rows.columns.keys() - {OUTER_ROW}:
            raise QueryError(f"{name} is already defined. Return it under a new name.", clause.at)
        sought = np.zeros(rows.size, np.int64) if runs_once else np.arange(rows.size)
        for owners, places in equal_pairs(self, sought, integers(found, OUTER_ROW)):
            yield rows.take(owners).defining(without(found, OUTER_ROW).take(places).columns)

    def _union(self, clause: syntax.Union, rows: Rows, outer: Rows | None) -> Batches:
        parts = [
            gathered(self.rows(plan(branch, Needs()), iter([rows]), outer), self.limits)
            for branch in clause.branches
        ]
        if any(part.columns.keys() != parts[0].columns.keys() for part in parts):
            message = "The parts of a UNION must return the same columns. Name them with AS."
            raise QueryError(message, clause.at)
        for name in parts[0].columns:
            values.common((part.type_of(name) for part in parts), "make a UNION of", clause.at)
        joined = gathered(parts, self.limits).batches(self.most_batch_rows)
        if not clause.distinct:
            return joined
        return project(
            self, syntax.Projection([], True, distinct=True, returns=True), joined, outer
        )


def _changes(clause: syntax.Nested) -> bool:
    """Whether it may change the graph. A CALL counts, as it takes all its rows at once."""
    inner = syntax.flattened(clause.clauses)
    return any(isinstance(each, syntax.Change | syntax.Call) for each in inner)


def _imports(clause: syntax.Nested, rows: Rows) -> list[str]:
    defined = [name for name in rows.columns if not syntax.is_hidden(name)]
    if clause.imports == "all":
        return defined
    if clause.imports is not None:
        return [name for name in clause.imports if name in defined]
    for name in set(syntax.names_in(clause.clauses)).intersection(defined):
        raise QueryError(
            f"In GQL, {name} here is the variable around this CALL, and in Cypher it is a new "
            f"one. Write CALL ({name}) {{ … }} for the first, or CALL () {{ … }} for the second.",
            clause.at,
        )
    return []


def _check_new(name: str, rows: Rows, value: Expression) -> None:
    if name in rows.columns:
        raise QueryError(f"{name} is already defined. Use a new name.", value.start_pos)


def _check_defined(pattern: Expression, rows: Rows) -> None:
    """A pattern as a test names only what is defined, so that a misspelt name is no wildcard."""
    for name in sorted(pattern.variables - rows.columns.keys()):
        if not syntax.is_hidden(name):
            known = (each for each in rows.columns if not syntax.is_hidden(each))
            error = unknown("variable", name, known, pattern.start_pos)
            raise QueryError(f"{error} Only EXISTS {{ }} may define new ones.", error.at)
