"""Runs one statement as one transaction."""

from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from functools import cache
from typing import Any, NamedTuple

import pyarrow as pa

from densigraph.app.gql import calls, syntax
from densigraph.app.gql.changes import Changes
from densigraph.app.gql.database import Limits, OverMemory
from densigraph.app.gql.errors import QueryError
from densigraph.app.gql.frame import Frame
from densigraph.app.gql.matching import match, require
from densigraph.app.gql.parser import parse
from densigraph.app.gql.projection import project
from densigraph.app.schema.errors import TooLarge
from densigraph.app.schema.models import Notice
from densigraph.app.service.engine import Engine
from densigraph.app.service.task import Task
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

_SMALL_BYTES = 64 << 20
_BUDGET_SHARE = 0.2


class Outcome(NamedTuple):
    table: pa.Table
    notices: list[Notice]


def execute(
    engine: Engine, graph: str, text: str, parameters: Mapping[str, Any], task: Task
) -> Outcome:
    """The rows of a statement. If it raises, it has changed nothing."""
    try:
        statement = parse(text, parameters, lambda: task.workers.phase("parsing", 0.0, 0.0))
        snapshot = engine.snapshot(graph)
        if isinstance(statement, syntax.Command):
            return Outcome(calls.command_table(engine, statement, task), [])
        return _Run(engine, graph, text, statement, task).outcome(snapshot)
    except QueryError as error:
        raise error.located(text) from None


class _Run:
    def __init__(
        self, engine: Engine, graph: str, text: str, query: syntax.Query, task: Task
    ) -> None:
        self.engine, self.graph, self.text, self.query, self.task = engine, graph, text, query, task
        self.yielded: pa.Table | None = None
        settings = engine.settings
        self.limits = Limits(int(settings.memory_budget * _BUDGET_SHARE), settings.query_timeout)

    def outcome(self, snapshot: Snapshot) -> Outcome:
        """The writer's lock is taken only when the CALL has been computed, and held to the end."""
        query, task, notices = self.query, self.task, []
        request = query.call and calls.request_of(query.call)
        writes = query.changes or (request is not None and request.mode == "write")
        if writes:
            task.require_write()
        with ExitStack() as stack:
            transaction = cache(lambda: stack.enter_context(self.engine.write(self.graph, task)))
            if query.call and request:
                task.procedure, task.mode = request.procedure.name, request.mode
                answer = self.engine.call_on(
                    snapshot, *request, task, lambda: nullcontext(transaction())
                )
                self.yielded, notices = calls.yielded_table(query.call, answer), answer.notices
            if not query.clauses and not query.result:
                table = self.yielded
            elif writes:  # there is one writer at a time, so its memory needs no share
                table = self._clauses(transaction(), self.limits)
            else:
                table = self._read(snapshot)
            if query.result or task.mode != "stream":
                self._check_size(table)
        return Outcome(table, notices)

    def _read(self, snapshot: Snapshot) -> pa.Table:
        """Try in a little memory, and only if that is too little wait for a share of the budget."""
        small = Limits(min(_SMALL_BYTES, self.limits.bytes), self.limits.seconds)
        try:
            return self._clauses(Transaction(snapshot), small)
        except OverMemory:
            pass
        with self.engine.budget.reserve(self.task, 2 * self.limits.bytes):
            return self._clauses(Transaction(snapshot), self.limits)

    def _clauses(self, transaction: Transaction, limits: Limits) -> pa.Table:
        self.task.workers.phase("querying", 0.0, 1.0)
        frame = Frame(transaction, limits, self.task)
        if self.yielded is not None:
            frame.add_yielded(self.yielded)
        changes = Changes(frame)
        for clause in self.query.clauses:
            if isinstance(clause, syntax.Match):
                match(frame, clause)
            elif isinstance(clause, syntax.Filter):
                require(frame, clause.condition)
            else:
                changes.apply(clause)
        result = self.query.result
        if not self.query.changes:
            return project(frame, result or syntax.Return([]), self.text)
        rows = project(frame, result, self.text) if result else None
        counts = changes.finish()
        return counts if rows is None else rows

    def _check_size(self, table: pa.Table) -> None:
        if table.num_rows > (most := self.engine.settings.max_result_rows):
            raise TooLarge(
                f"The result has {table.num_rows:,} rows, and the limit is {most:,} "
                "(DENSIGRAPH_MAX_RESULT_ROWS). Aggregate them, or page with SKIP and LIMIT.",
            )
