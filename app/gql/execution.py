"""Runs one statement as one transaction, within the memory budget."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, nullcontext
from functools import lru_cache, partial
from time import monotonic
from typing import Any, NamedTuple

import pyarrow as pa

from densigraph.app.expressions import syntax
from densigraph.app.expressions.errors import OverMemory, QueryError
from densigraph.app.expressions.evaluator import Evaluator
from densigraph.app.expressions.parser import parse
from densigraph.app.expressions.rows import ONE_ROW, gathered
from densigraph.app.gql import results
from densigraph.app.gql.calls import Calls
from densigraph.app.gql.commands import command_table
from densigraph.app.gql.lookup import Lookup, lookup_of
from densigraph.app.gql.plan import Needs, Step, plan
from densigraph.app.gql.run import TaskLimits
from densigraph.app.gql.steps import Steps
from densigraph.app.schema.errors import TooLarge
from densigraph.app.schema.models import Notice
from densigraph.app.service.budget import LARGE_BYTES
from densigraph.app.service.engine import Engine
from densigraph.app.service.task import Task
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

_BUDGET_SHARE = 0.2
_GROWTH = 8
_REMEMBERED_CHARACTERS = 2000
_TREE_BYTES_PER_CHARACTER = 150
_EVERYTHING = syntax.Projection([], star=True, returns=True)


class Outcome(NamedTuple):
    table: pa.Table
    notices: list[Notice]


def execute(
    engine: Engine,
    graph: str,
    text: str,
    parameters: Mapping[str, Any],
    task: Task,
    before_commit: Callable[[pa.Table], object] = lambda table: None,
) -> Outcome:
    """The rows of a statement. If it raises, or `before_commit` does, it has changed nothing."""
    try:
        with ExitStack() as stack:
            if len(text) <= _REMEMBERED_CHARACTERS:
                statement, steps, lookup = _remembered(text)
            else:
                most = int(2 * _BUDGET_SHARE * engine.settings.memory_budget)
                tree_bytes = min(_TREE_BYTES_PER_CHARACTER * len(text), most)
                stack.enter_context(engine.budget.reserve(task, tree_bytes))
                checkpoint = partial(task.workers.phase, "parsing", 0.0, 0.0)
                statement, steps, lookup = _prepared(text, checkpoint)
            snapshot = engine.snapshot(graph, task)
            if lookup and (table := lookup.table(snapshot, parameters)) is not None:
                return Outcome(table, [])
            execution = _Execution(engine, graph, snapshot, text, parameters, task, before_commit)
            if isinstance(statement, syntax.Query):
                return execution.outcome(statement, steps)
            table = command_table(engine, graph, statement, execution.evaluator(), task)
            return Outcome(table, [])
    except QueryError as error:
        raise error.located(text) from None
    except RecursionError:
        raise QueryError("This statement has too many parts. Split it into several.") from None


def _prepared(
    text: str, checkpoint: Callable[[], object] = lambda: None
) -> tuple[syntax.Statement, list[Step], Lookup | None]:
    """All that follows from a statement's text alone. Runs share it, and never change it."""
    statement = parse(text, checkpoint)
    if isinstance(statement, syntax.Command):
        return statement, [], None
    return statement, plan(statement.clauses, Needs()), lookup_of(statement, text)


_remembered = lru_cache(256)(_prepared)


class _Execution:
    def __init__(
        self,
        engine: Engine,
        graph: str,
        snapshot: Snapshot,
        text: str,
        parameters: Mapping[str, Any],
        task: Task,
        before_commit: Callable[[pa.Table], object],
    ) -> None:
        self.engine, self.graph, self.text, self.task = engine, graph, text, task
        self.parameters, self.before_commit = parameters, before_commit
        self.snapshot, self.calls = snapshot, Calls(engine, task)
        self._seconds_left = engine.settings.query_timeout
        """Of the statement's time, which all its attempts share."""

    def evaluator(self) -> Evaluator:
        """For what is computed before the clauses run."""
        return Evaluator(self.snapshot, self.parameters, self._limits(max(self._allowances())))

    def outcome(self, query: syntax.Query, steps: list[Step]) -> Outcome:
        """A first CALL computes before the writer's lock is taken. The lock is held to the end."""
        if query.writes:
            self.task.require_write()
        with ExitStack() as stack:
            memory = self.task.memory
            stack.callback(self.engine.budget.count, memory, memory.size)  # frees the CALLs' rows
            opened: list[Transaction] = []

            def open_transaction() -> nullcontext[Transaction]:
                if not opened:
                    opened.append(stack.enter_context(self.engine.write(self.graph, self.task)))
                return nullcontext(opened[0])

            first, *rest = query.clauses
            if isinstance(first, syntax.Call):
                table = self.calls.first(self.evaluator(), first, open_transaction)
                if rest == [_EVERYTHING]:
                    self._check_size(0 if self.task.mode == "stream" else table.num_rows)
                    self.before_commit(table)
                    return Outcome(table, self.calls.notices)
            table = self._attempts(query, steps, opened[0] if opened else None)
        return Outcome(table, self.calls.notices)

    def _allowances(self) -> Iterator[int]:
        """The first is small enough to pass large work that waits, and the last is the limit."""
        size, most = LARGE_BYTES // 2, int(self.engine.settings.memory_budget * _BUDGET_SHARE)
        while 2 * size < most:
            yield size
            size *= _GROWTH
        yield most

    def _limits(self, size: int) -> TaskLimits:
        return TaskLimits(size, self.engine.settings.query_timeout, self.task, self.engine.budget)

    def _attempts(
        self, query: syntax.Query, steps: list[Step], opened: Transaction | None
    ) -> pa.Table:
        """Try in a little memory, and wait for more of the budget only if that is too little."""
        *smaller, most = self._allowances()
        before = opened and opened.snapshot
        for size in smaller:
            try:
                return self._attempt(query, steps, opened, size)
            except OverMemory:
                if opened and before:
                    opened.snapshot = before
        return self._attempt(query, steps, opened, most)

    def _attempt(
        self, query: syntax.Query, steps: list[Step], opened: Transaction | None, size: int
    ) -> pa.Table:
        with ExitStack() as stack:
            stack.enter_context(self.engine.budget.reserve(self.task, 2 * size))
            if opened is None and query.writes:
                opened = stack.enter_context(self.engine.write(self.graph, self.task))
            self.task.workers.phase("querying", 0.0, 1.0)
            transaction = opened or Transaction(self.snapshot)
            limits = stack.enter_context(closing(self._limits(size)))
            limits.deadline = monotonic() + self._seconds_left
            run = Steps(self.text, self.parameters, transaction, limits, self.calls.step)
            try:
                table = self._table(query, steps, run)
            finally:
                self._seconds_left = limits.deadline - monotonic()
            self.before_commit(table)
            return table

    def _table(self, query: syntax.Query, steps: list[Step], run: Steps) -> pa.Table:
        batches = run.rows(steps, iter([ONE_ROW]))
        table = None
        if syntax.returns(query.clauses):
            rows = gathered(batches, run.limits)
            *others, last = query.clauses
            only_calls = all(isinstance(each, syntax.Call | syntax.Filter) for each in others)
            is_stream = self.task.mode == "stream" and only_calls and last == _EVERYTHING
            self._check_size(0 if is_stream else rows.size)
            table = results.table_of(run, rows)
        else:
            for _ in batches:  # a step may still have an error to raise
                pass
        run.deletions.carry_out(run)
        return results.counts_of(run) if table is None else table

    def _check_size(self, rows: int) -> None:
        if rows > (most := self.engine.settings.max_result_rows):
            raise TooLarge(
                f"The result has {rows:,} rows, and the limit is {most:,} "
                "(DENSIGRAPH_MAX_RESULT_ROWS). Aggregate them, or page with SKIP and LIMIT.",
            )
