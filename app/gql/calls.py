"""CALL: runs a procedure of the registry, and joins what it yields to the rows."""

from collections.abc import Callable
from contextlib import nullcontext
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from densigraph.app.expressions import values
from densigraph.app.expressions.errors import QueryError, unknown
from densigraph.app.expressions.evaluator import Evaluator
from densigraph.app.expressions.rows import ONE_ROW, Rows
from densigraph.app.expressions.syntax import Call, Expression
from densigraph.app.gql import results
from densigraph.app.gql.run import Batches, Run
from densigraph.app.pipeline import modes
from densigraph.app.pipeline.record import Procedure
from densigraph.app.procedures.registry import PROCEDURES
from densigraph.app.schema.models import Config, Notice
from densigraph.app.schema.validation import keys_of
from densigraph.app.service.engine import Engine
from densigraph.app.service.task import Task
from densigraph.graph_store.snapshot import Snapshot

MAX_CONFIGS = 1000
_FEW_ROWS_BYTES = 1 << 20
"""An answer up to this size fits in the statement's own memory. A larger one stays reserved."""

_SCHEMA: dict[str, tuple[str, Callable[[Snapshot], list[str]]]] = {
    "db.labels": ("label", lambda graph: list(graph.describe()["nodeLabels"])),
    "db.relationshipTypes": (
        "relationshipType",
        lambda graph: list(graph.describe()["edgeLabels"]),
    ),
    "db.propertyKeys": (
        "propertyKey",
        lambda graph: sorted({*graph.node_types, *graph.edge_types}),
    ),
}
"""The procedures that list what a graph holds, each with its one column."""


class Request(NamedTuple):
    procedure: Procedure[Any]
    mode: str
    config: Config


class Calls:
    """The procedures that one statement calls. An answer is kept for its next attempt."""

    def __init__(self, engine: Engine, task: Task) -> None:
        self.engine, self.task = engine, task
        self.notices: list[Notice] = []
        self._first: tuple[Call, pa.Table] | None = None
        self._answers: dict[tuple[int, str], tuple[Snapshot, pa.Table]] = {}

    def first(self, evaluator: Evaluator, call: Call, writer: modes.Writer) -> pa.Table:
        """The rows of a CALL that begins its statement."""
        [config] = _configs(evaluator, call, ONE_ROW)
        self._first = call, self._table(evaluator.snapshot, call, config, writer)
        return self._first[1]

    def step(self, run: Run, call: Call, rows: Rows) -> Batches:
        """Each row with each that the procedure yields. It runs once for each distinct config."""
        if self._first and self._first[0] is call:
            return _joined(run, call, rows, self._first[1])
        configs = _configs(run, call, rows)
        if len(distinct := {repr(config): config for config in configs}) > MAX_CONFIGS:
            raise QueryError(f"A CALL may have {MAX_CONFIGS:,} different configs.", call.at)
        tables = {key: self._later(run, call, key, config) for key, config in distinct.items()}
        if len(tables) == 1:
            return _joined(run, call, rows, *tables.values())
        if not tables:
            return _joined(run, call, rows, _no_rows(call))
        return (
            batch
            for row, config in zip(rows.batches(1), configs, strict=True)
            for batch in _joined(run, call, row, tables[repr(config)])
        )

    def _later(self, run: Run, call: Call, key: str, config: dict[str, Any]) -> pa.Table:
        """The rows of a CALL after other clauses, whose changes it sees. Its time is its own."""
        snapshot, table = self._answers.get((call.at, key), (None, None))
        if snapshot is not run.snapshot or call.writes:
            started = monotonic()
            table = self._table(run.snapshot, call, config, lambda: nullcontext(run.transaction))
            self._answers[call.at, key] = run.snapshot, table
            run.limits.deadline += monotonic() - started
            run.see_changes()
        return table

    def _table(
        self, snapshot: Snapshot, call: Call, config: dict[str, Any], writer: modes.Writer
    ) -> pa.Table:
        """The rows of an answer, or its stats as one row, under the names that YIELD gives."""
        if listing := _SCHEMA.get(".".join(call.procedure)):
            table = pa.table({listing[0]: pa.array(listing[1](snapshot), pa.string())})
        else:
            request, task = _request(call, config), self.task
            if task.mode != "write":
                task.procedure, task.mode = request.procedure.name, request.mode
            answer = self.engine.call_on(snapshot, *request, task, writer)
            self.notices += [notice for notice in answer.notices if notice not in self.notices]
            table = answer.table
            if table is None:
                notices = [notice.model_dump() for notice in answer.notices]
                table = pa.Table.from_pylist([answer.stats | {"notices": notices}])
            elif table.nbytes > _FEW_ROWS_BYTES:
                self.engine.budget.count(task.memory, task.memory.size + table.nbytes)
        if not call.yields:
            return table
        _check_yields(call, table.column_names)
        return pa.table({yielded.variable: table[yielded.column] for yielded in call.yields})


def _configs(evaluator: Evaluator, call: Call, rows: Rows) -> list[dict[str, Any]]:
    """The config for each row, or one for all of them. A CALL's two maps merge."""
    _check_name(call)
    is_varying = any(argument.variables for argument in call.arguments)
    if is_varying and rows.size > 100 * MAX_CONFIGS:
        raise QueryError("A config that reads variables may have 100,000 rows. Aggregate first.")
    configs = []
    for row in rows.batches(1) if is_varying else [rows.slice(0, 1)]:
        config: dict[str, Any] = {}
        for place, argument in enumerate(call.arguments if row.size else ()):
            given = _python_value(evaluator, argument, row)
            if place > 1 or not isinstance(given, dict):
                raise QueryError("A procedure takes one or two maps.", argument.start_pos)
            if twice := config.keys() & given.keys():
                raise QueryError(f"Both maps have {min(twice)!r}.", argument.start_pos)
            config |= given
        configs += [config] * row.size
    return configs


def _check_name(call: Call) -> None:
    prefix, *rest = call.procedure
    is_algorithm = prefix.lower() == "algo" and len(rest) in (1, 2)
    if not is_algorithm and ".".join(call.procedure) not in _SCHEMA:
        raise QueryError(
            "Call a procedure as algo.NAME or algo.NAME.MODE; SHOW ALGOS lists them. There are "
            f"also {', '.join(_SCHEMA)}.",
            call.at,
        )


def _python_value(evaluator: Evaluator, expression: Expression, row: Rows) -> Any:
    """A value for a config, whose maps and lists may mix types."""
    parts = [_python_value(evaluator, operand, row) for operand in expression.operands
             if expression.operator in ("map", "list")]  # fmt: skip
    match expression.operator:
        case "literal" | "parameter":
            return evaluator.constant(expression)
        case "map":
            return dict(zip(expression.detail, parts, strict=True))
        case "list":
            return parts
    return results.for_config(evaluator, evaluator.value(expression, row))[0].as_py()


def _request(call: Call, config: dict[str, Any]) -> Request:
    """What a CALL asks for. Its YIELD chooses the columns to compute."""
    _, *rest = call.procedure
    procedure = procedure_named(rest[0], call.at)
    mode = rest[1] if len(rest) == 2 else "run"
    if mode not in modes.modes_of(procedure):
        raise unknown(f"mode of {procedure.name} named", mode, modes.modes_of(procedure), call.at)
    if mode in modes.ROW_MODES and call.yields:
        columns = [column.name for column in procedure.columns]
        for column, _, at in call.yields:
            if column in keys_of(procedure.stats) and column not in columns:
                raise QueryError(f"{column} is a statistic: call algo.{procedure.name}.stats.", at)
        _check_yields(call, columns)
        config = config | {"yield": [yielded.column for yielded in call.yields]}
    return Request(procedure, mode, modes.parse_config(procedure, mode, config))


def _no_rows(call: Call) -> pa.Table:
    """What a CALL yields when there is no row to call it for."""
    if call.yields:
        return pa.table({yielded.variable: pa.nulls(0) for yielded in call.yields})
    if listing := _SCHEMA.get(".".join(call.procedure)):
        return pa.table({listing[0]: pa.nulls(0)})
    columns = procedure_named(call.procedure[1], call.at).columns
    return pa.table({column.name: pa.nulls(0) for column in columns if column.default})


def _joined(run: Run, call: Call, rows: Rows, table: pa.Table) -> Batches:
    for name in rows.columns.keys() & set(table.column_names):
        raise QueryError(f"{name} is already defined. YIELD it under another name.", call.at)
    columns = {
        name: _plain(column.combine_chunks())
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    yielded = Rows(table.num_rows, columns)
    return (
        rows.take(owners).defining(yielded.take(places).columns)
        for owners, places in run.spread(np.full(rows.size, table.num_rows))
    )


def _plain(column: pa.Array) -> pa.Array:
    type = values.plain(column.type)
    # Arrow breaks a list of nulls by casting it, even to its own type.
    return values.without_nan(column if column.type == type else column.cast(type))


def _check_yields(call: Call, columns: list[str]) -> None:
    seen = set()
    for column, variable, at in call.yields:
        if column not in columns:
            raise unknown("column", column, columns, at)
        if variable in seen:
            raise QueryError(f"{variable!r} is yielded twice. Rename one with AS.", at)
        seen.add(variable)


def procedure_named(name: str, at: int) -> Procedure[Any]:
    if name not in PROCEDURES:
        raise unknown("procedure", name, PROCEDURES, at)
    return PROCEDURES[name]
