"""The working table of a statement, kept as the FROM and WHERE of a query that has not run yet."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from densigraph.app.gql import database
from densigraph.app.gql.errors import QueryError, unknown
from densigraph.app.gql.syntax import Expression
from densigraph.app.gql.values import (
    INTEGER,
    NODE,
    NULL,
    Value,
    masked_column,
    masked_constant,
    plain,
    restored,
    sql_type,
    type_of,
)
from densigraph.app.service.task import Task
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

MAX_SOURCES = 40
MAX_SQL = 1_000_000
_SOURCE = re.compile(r"\b(t\d+)\.c")
Positions = NDArray[np.integer[Any]]


@dataclass(eq=False)
class Source:
    """A table in the FROM list. It gets only the columns that are asked of it, under our names."""

    name: str
    size: int
    limits: database.Limits
    columns: dict[Hashable, tuple[str, Any]] = field(default_factory=dict)

    def column(self, key: Hashable, make: Callable[[], Any]) -> str:
        if key not in self.columns:
            self.columns[key] = f"c{len(self.columns)}", make()
        return f"{self.name}.{self.columns[key][0]}"

    def position(self) -> str:
        return self.column("position", lambda: np.arange(self.size))


@dataclass(frozen=True, eq=False)
class Variable:
    """What a name stands for in each row of `source`: a node, an edge or a yielded value."""

    type: pa.DataType
    source: Source
    rows: Positions | None = None
    """Rows of the snapshot or of `yielded`. None where `source` has just those rows, in order."""
    yielded: pa.ChunkedArray | None = None

    @property
    def settled(self) -> Positions:
        """`rows`, which every variable has after `Frame.settle`."""
        assert self.rows is not None
        return self.rows

    def gather(self, key: Hashable, whole: Callable[[], Any]) -> str:
        """SQL for this variable's entry in an array that has one for every row it could be."""
        rows, take = self.rows, self.source.limits.take
        return self.source.column(
            (self, key), lambda: whole() if rows is None else take(whole(), rows)
        )

    def value(self) -> Value:
        if self.yielded is not None:
            if self.type == NULL:
                return Value("CAST(NULL AS BIGINT)", NULL)
            return Value(self.gather(None, lambda: masked_column(self.yielded)), self.type)
        if (rows := self.rows) is None:
            return Value(self.source.position(), self.type)
        return Value(self.source.column(self, lambda: rows.astype(np.int64)), self.type)


@dataclass
class Frame:
    """The rows so far: those of the product of `sources` that meet all `links` and `conditions`."""

    transaction: Transaction
    limits: database.Limits
    task: Task
    variables: dict[str, Variable] = field(default_factory=dict)
    sources: list[Source] = field(default_factory=list)
    conditions: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    """The conditions that name one node or edge, and so make joins that do not multiply rows."""
    _literals: dict[Expression, Value] = field(default_factory=dict)
    _parameters: dict[str, tuple[object, int]] = field(default_factory=dict)
    """Each bound value, and about how many bytes DuckDB takes for each use of it."""
    _compiled: int = 0

    @property
    def snapshot(self) -> Snapshot:
        return self.transaction.snapshot

    def add_source(self, size: int) -> Source:
        if len(self.sources) == MAX_SOURCES:
            raise QueryError(f"A statement may match {MAX_SOURCES} nodes and edges at a time.")
        self.sources.append(Source(f"t{len(self.sources)}", size, self.limits))
        self.limits.check(8 * sum(source.size for source in self.sources))
        return self.sources[-1]

    def add_yielded(self, table: pa.Table) -> None:
        source = self.add_source(table.num_rows)
        for name, column in zip(table.column_names, table.columns, strict=True):
            self.variables[name] = Variable(plain(column.type), source, yielded=column)

    def variable(self, name: Expression) -> Variable:
        if name.detail not in self.variables:
            raise unknown("variable", name.detail, self.variables, name.start_pos)
        return self.variables[name.detail]

    def bind(self, literal: Expression) -> Value:
        if literal not in self._literals:
            name, type = f"p{len(self._literals)}", type_of(literal.detail, literal.start_pos)
            self._literals[literal] = Value(f"CAST(${name} AS {sql_type(type)})", type)
            size = len(repr(literal.detail)) * (16 if type.num_fields else 1)
            self._parameters[name] = masked_constant(literal.detail), size
        return self._literals[literal]

    def count_sql(self, sql: str, at: int | None = None) -> None:
        """Refuse SQL that is too long, alone or with all that was compiled before it."""
        self._compiled += len(sql)
        if len(sql) > MAX_SQL or self._compiled > 20 * MAX_SQL:
            raise QueryError("This statement has too much to compute. Split it into several.", at)

    def order(self) -> list[str]:
        """The keys of the rows' own order: by the first source, then by the second, and so on."""
        return [source.position() for source in self.sources]

    def select(self, values: Sequence[Value], tail: str, distinct: bool = False) -> list[pa.Array]:
        """Run the query, with `tail` after its WHERE. Nodes and edges come back whole."""
        self.order()  # gives every source a column
        columns = ", ".join(f"{value.sql} AS v{place}" for place, value in enumerate(values))
        sql = f"SELECT {'DISTINCT ' * distinct}{columns}"
        if self.sources:
            sql += f" FROM {', '.join(source.name for source in self.sources)}"
        sql += f" WHERE {' AND '.join(self._where()) or 'true'} {tail}"
        self.count_sql(sql)
        uses = re.findall(r"\$(p\d+)", sql)
        self.limits.check(sum(self._parameters[name][1] for name in uses))
        tables = {source.name: pa.table(dict(source.columns.values())) for source in self.sources}
        bound = {name: self._parameters[name][0] for name in uses}
        rows = database.select(sql, tables, bound, self.limits, self.task)
        pairs = zip(rows.columns, values, strict=True)
        return [restored(each.combine_chunks(), value.type, self._whole) for each, value in pairs]

    def settle(self, values: Sequence[Value] = ()) -> list[pa.Array]:
        """Fix the rows as they are now, ahead of a change, and give `values` for each of them.

        Afterwards there is one source, and each variable knows its `rows`.
        """
        old, order = self.sources, self.order()
        arrays = []
        if old or self.links or self.conditions or values:
            keys = [Value(key, INTEGER) for key in order or ["CAST(0 AS BIGINT)"]]
            arrays = self.select([*keys, *values], f"ORDER BY {', '.join(order)}" if order else "")
        positions = {source: array.to_numpy() for source, array in zip(old, arrays, strict=False)}
        self.sources, self.conditions, self.links = [], [], []
        source = self.add_source(len(arrays[0]) if arrays else 1)
        self.limits.check(8 * source.size * len(self.variables))
        for name, variable in self.variables.items():
            kept = positions[variable.source]
            rows = kept if variable.rows is None else variable.rows[kept]
            self.variables[name] = replace(variable, source=source, rows=rows)
        return arrays[len(arrays) - len(values) :]

    def _where(self) -> list[str]:
        """The conditions, with those between linked sources hidden from DuckDB's join planner.

        It has no statistics, and would as soon join on `a.cluster = b.cluster` as along the edge.
        """
        linked = {source.name: {source.name} for source in self.sources}
        for link in self.links:
            group = set().union(*(linked[name] for name in _SOURCE.findall(link)))
            linked |= dict.fromkeys(group, group)

        def planned(condition: str) -> str:
            names = set(_SOURCE.findall(condition))
            is_hidden = len(names) > 1 and names <= linked[min(names)]
            return f"coalesce({condition}, false)" if is_hidden else condition

        return [*self.links, *map(planned, self.conditions)]

    def _whole(self, type: pa.DataType, rows: pa.Array) -> pa.Array:
        table = self.snapshot.nodes if type == NODE else self.snapshot.edges
        columns = [column.combine_chunks() for column in self.limits.take(table, rows).columns]
        return pa.StructArray.from_arrays(columns, table.column_names, mask=rows.is_null())
