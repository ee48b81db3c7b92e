"""Runs SQL on a DuckDB that can reach nothing but the tables it is given.

Each running query has a database to itself, so one that runs away takes no other's memory. It
works on the calling thread alone, so float sums always add in one order.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa

from densigraph.app.gql.errors import QueryError
from densigraph.app.service.budget import readable
from densigraph.app.service.task import Task

_SEALED: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "threads": 1,
    "ieee_floating_point_ops": False,
}
_NARROW = "Narrow the MATCH with labels, conditions and shared variables, or return less."
_FAILURES = {
    "Division by zero": "Division by zero.",
    "square root of a negative": "A negative number has no square root.",
    "logarithm of": "Only a positive number has a logarithm.",
    "Overflow": "An integer overflowed 64 bits. CAST it AS FLOAT first.",
    "out of range": "A number is out of range for an integer of 64 bits.",
    "Could not convert string": "A string is not a value of the type that it is cast to.",
    "timestamp field": "A string is not a time. Write one as 2031-05-17T09:30:00Z.",
}


class OverMemory(QueryError):
    """A statement needs more memory than its limits give."""


@dataclass(frozen=True)
class Limits:
    """What one clause may use. The bytes bound its working memory, and again its rows."""

    bytes: int
    seconds: float

    def check(self, needed: float) -> None:
        if needed > self.bytes:
            raise self.exceeded()

    def exceeded(self) -> OverMemory:
        return OverMemory(f"This statement needs over {readable(self.bytes)} of memory. {_NARROW}")

    def take(self, whole: Any, rows: Any) -> Any:
        """Those rows of an Arrow array or table, unless they would be too large."""
        self.check(whole.nbytes * len(rows) / max(len(whole), 1))
        return whole.take(rows)


_idle: dict[Limits, list[duckdb.DuckDBPyConnection]] = {}


def connect(limits: Limits) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={**_SEALED, "memory_limit": f"{limits.bytes}B"})
    connection.execute(f"SET max_execution_time = {limits.seconds * 1000 + 1:.0f}")
    connection.execute("SET TimeZone = 'UTC'; SET lock_configuration = true")
    return connection


def select(
    sql: str,
    tables: Mapping[str, pa.Table],
    parameters: Mapping[str, object],
    limits: Limits,
    task: Task,
) -> pa.Table:
    """The rows of `sql`. Stopping the task interrupts it."""
    idle = _idle.setdefault(limits, [])
    try:
        connection = idle.pop()
    except IndexError:
        connection = connect(limits)
    try:
        with task.interruptible(connection.interrupt):
            for name, table in tables.items():
                connection.register(name, table)
            rows = _read(connection.sql(sql, params=parameters), limits)
            for name in tables:
                connection.unregister(name)
        task.workers.checkpoint(0.0)  # a late interrupt must not reach the connection's next user
    except (duckdb.Error, OSError, pa.ArrowException) as error:
        task.workers.checkpoint(0.0)
        raise _explained(error, limits) from None
    idle.append(connection)
    return rows


def _read(relation: duckdb.DuckDBPyRelation, limits: Limits) -> pa.Table:
    batches, size = [], 0
    with relation.to_arrow_reader(16_384) as reader:
        for batch in reader:
            batches.append(batch)
            size += batch.get_total_buffer_size()
            limits.check(size)
        return pa.Table.from_batches(batches, reader.schema)


def _explained(error: Exception, limits: Limits) -> Exception:
    """DuckDB's error in GQL's terms. One that is not foreseen here is a fault of ours."""
    text = str(error)
    if text.startswith("Out of Memory"):
        return limits.exceeded()
    if text.startswith("INTERRUPT"):
        limit = f"{limits.seconds:g} s (DENSIGRAPH_QUERY_TIMEOUT)"
        return QueryError(f"This statement was stopped after {limit}. {_NARROW}")
    messages = (message for sign, message in _FAILURES.items() if sign in text)
    return QueryError(message) if (message := next(messages, None)) else error
