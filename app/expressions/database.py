"""Runs SQL on a DuckDB that can reach nothing but the one table it is given.

The SQL is made of our own templates alone: the table is `t`, its columns are `c0`, `c1`, … and
the keys of maps are `f0`, `f1`, …. Each running query has a database to itself, so one that runs
away takes no other's memory. It works on the calling thread, so float sums add in one order.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from threading import Lock
from typing import Any

import pyarrow as pa

from densigraph.app.expressions import values
from densigraph.app.expressions.errors import BadValue
from densigraph.app.expressions.limits import Limits
from densigraph.app.expressions.values import NULL, TIME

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
_OVERFLOW = "An integer overflowed 64 bits. CAST it AS FLOAT first."
_FAILURES = {
    "by zero": "Division by zero.",
    "square root of": "A negative number has no square root.",
    "logarithm of": "Only a positive number has a logarithm.",
    "could not convert string": "A string is not a value of the type that it is cast to.",
    "timestamp": "A datetime lies outside the years 1 to 9999.",
    "overflow": _OVERFLOW,
    "out of range": "A number is out of range for an integer of 64 bits.",
}
_MAX_IDLE, _MOST_IDLE_BYTES = 4, 8 << 20
_idle: list[tuple[tuple[int, float], Any]] = []
_idle_lock = Lock()


def connect(limits: Limits) -> Any:
    import duckdb  # it is slow to load, and many statements do without it

    connection = duckdb.connect(config={**_SEALED, "memory_limit": f"{limits.bytes}B"})
    connection.execute(f"SET max_execution_time = {limits.seconds * 1000 + 1:.0f}")
    connection.execute("SET lock_configuration = true")
    return connection


def select(
    sql: str,
    batches: Iterable[Sequence[pa.Array]],
    types: Sequence[pa.DataType],
    limits: Limits,
    parameters: Mapping[str, object] | None = None,
) -> list[pa.Array]:
    """The columns of `sql`, as these types. It reads the batches one at a time."""
    import duckdb

    source = _Source(batches)
    connection = _borrow(limits)
    try:
        try:
            with limits.interruptible(connection.interrupt):
                connection.register("t", source.reader.__arrow_c_stream__())
                table = _read(connection.sql(sql, params=parameters), limits)
                connection.unregister("t")
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            limits.checkpoint()
            source.raise_error()
            raise _explained(error, limits) from None
        limits.checkpoint()  # a late interrupt must not reach the connection's next user
    except BaseException:
        connection.close()
        raise
    _give_back(connection, limits)
    source.raise_error()
    pairs = zip(table.columns, types, strict=True)
    return [_restored(column.combine_chunks(), type) for column, type in pairs]


def bad_value(error: Exception, at: int | None = None) -> BadValue:
    """An error of Arrow's or DuckDB's about the values that it was given, in GQL's terms."""
    text = str(error)
    known = (message for sign, message in _FAILURES.items() if sign in text.lower())
    return BadValue(next(known, f"This cannot be computed: {text.splitlines()[0][:200]}"), at)


class _Source:
    """Batches as DuckDB reads them. An error in making one ends them, and is kept as it was."""

    def __init__(self, batches: Iterable[Sequence[pa.Array]]) -> None:
        self._errors: list[Exception] = []
        masked = map(_masked_batch, batches)
        first = next(masked)
        self.reader = pa.RecordBatchReader.from_batches(
            first.schema, _guarded(chain([first], masked), self._errors)
        )

    def raise_error(self) -> None:
        if self._errors:
            raise self._errors.pop()


def _guarded(
    batches: Iterator[pa.RecordBatch], errors: list[Exception]
) -> Iterator[pa.RecordBatch]:
    try:
        yield from batches
    except Exception as error:
        errors.append(error)


def _masked_batch(arrays: Sequence[pa.Array]) -> pa.RecordBatch:
    names = [f"c{place}" for place in range(len(arrays))]
    return pa.RecordBatch.from_arrays(list(map(_masked, arrays)), names)


def _borrow(limits: Limits) -> Any:
    if limits.connections:
        return limits.connections.pop()
    with _idle_lock:
        for place, (settings, _) in enumerate(_idle):
            if settings == (limits.bytes, limits.seconds):
                return _idle.pop(place)[1]
    return connect(limits)


def _give_back(connection: Any, limits: Limits) -> None:
    """A connection keeps memory that it has used, so only a small one outlives its statement."""
    if limits.bytes > _MOST_IDLE_BYTES:
        limits.connections.append(connection)
        return
    with _idle_lock:
        _idle.append(((limits.bytes, limits.seconds), connection))
        del _idle[:-_MAX_IDLE]


def _read(relation: Any, limits: Limits) -> pa.Table:
    batches, size = [], 0
    with relation.to_arrow_reader(65_536) as reader:
        for batch in reader:
            batches.append(batch)
            size += batch.nbytes
            limits.hold(size)
        table = pa.Table.from_batches(batches, reader.schema)
    limits.hold_array(max(column.nbytes for column in table.columns))
    return table


def _masked(array: pa.Array) -> pa.Array:
    """An array as DuckDB is given it. Times lose their zone, which is always UTC."""
    type = array.type
    if values.is_list(type):
        return values.with_items(array, _masked)
    if values.is_map(type):
        held = array.flatten() or [pa.nulls(len(array))]
        fields = {f"f{place}": _masked(field) for place, field in enumerate(held)}
        return values.map_array(fields, len(array), values.nulls_of(array))
    if type == NULL:
        return pa.nulls(len(array), pa.int64())
    return array.view(pa.timestamp("us")) if type == TIME else array


def _restored(array: pa.Array, type: pa.DataType) -> pa.Array:
    if type == NULL or array.null_count == len(array):
        return pa.nulls(len(array), type)
    if values.is_list(type):
        return values.with_items(array, lambda items: _restored(items, type.value_type))
    if values.is_map(type):
        pairs = zip(type, array.flatten(), strict=False)
        fields = {field.name: _restored(column, field.type) for field, column in pairs}
        return values.map_array(fields, len(array), values.nulls_of(array))
    return array if array.type == type else array.cast(type)


def _explained(error: Exception, limits: Limits) -> Exception:
    """DuckDB's error in GQL's terms. One that is not about the values is a fault of ours."""
    text = str(error)
    if text.startswith("Out of Memory"):
        return limits.exceeded()
    if text.startswith("INTERRUPT"):
        return limits.timed_out()
    is_ours = text.startswith(("Binder", "Parser", "Catalog", "INTERNAL"))
    return error if is_ours else bad_value(error)
