"""Groups and their aggregates. DuckDB takes the rows a batch at a time, and holds only groups."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.app.expressions import database, equality, syntax, values
from densigraph.app.expressions.errors import QueryError
from densigraph.app.expressions.rows import Rows, gathered, in_parts
from densigraph.app.expressions.syntax import Expression
from densigraph.app.expressions.values import DURATION, FLOAT, INTEGER, NULL, describe
from densigraph.app.gql.run import OUTER_ROW, Batches, Run, integers

_SYNONYMS = {
    "collect_list": "collect",
    "stdev": "stddev_samp",
    "stdevp": "stddev_pop",
    "percentilecont": "percentile_cont",
    "percentiledisc": "percentile_disc",
}
_NUMBERS = (INTEGER, FLOAT, NULL)


class Groups:
    """The groups of rows that have the same keys.

    Groups, and the items of `collect(DISTINCT …)`, are sorted by value. With `keeps_order` they
    are in the order of their first rows instead.
    """

    def __init__(
        self, keys: list[Expression], rows: Rows, outer: Rows | None, keeps_order: bool
    ) -> None:
        self.outer, self.has_keys, self.keeps_order = outer, bool(keys), keeps_order
        self.keys: dict[str, Expression] = {}
        self.calls: dict[str, Expression] = {}
        self._names: dict[object, str] = {}
        for key in keys if outer is None else [syntax.variable(OUTER_ROW), *keys]:
            name = key.detail if key.operator == "variable" else syntax.hidden("by", len(self.keys))
            self.keys[self._names.setdefault(key.meaning, name)] = key
        self._varying = rows.columns.keys() - self.keys.keys() - set(outer.columns if outer else ())

    def rewritten(self, expression: Expression, own: frozenset[str] = frozenset()) -> Expression:
        """An expression over groups, where only keys, aggregates and what follows from them exist.

        `own` has the variables that the expression around it defines.
        """
        if expression.is_aggregate and expression.meaning not in self._names:
            self._names[expression.meaning] = name = syntax.hidden("aggregate", len(self.calls))
            self.calls[name] = expression
        if expression.meaning in self._names and not expression.variables & own:
            return expression.made("variable", detail=self._names[expression.meaning])
        is_leaf = expression.operator in ("variable", "subquery")
        if is_leaf and expression.variables & self._varying - own:
            raise QueryError(
                "This may differ within a group of rows. Return it as a column, name it in "
                "GROUP BY, or put it in an aggregate.",
                expression.start_pos,
            )
        operands = expression.operands
        inner = own.union(expression.detail) if expression.operator in ("loop", "let") else own
        scopes = [inner, *[own] * len(operands)]
        return replace(expression, operands=tuple(map(self.rewritten, operands, scopes)))

    def rows(self, run: Run, batches: Batches) -> Rows:
        """A row for each group, with its keys and aggregates."""
        operands = [*self.keys.values(), *map(_operand, self.calls.values())]
        inputs = _of_one_type(run, self._inputs(run, operands, batches))
        first = next(inputs)
        types = [array.type for array in first]
        keys = [f"c{place}" for place in range(len(self.keys))]
        number = f"c{len(operands)}"
        aggregates, marks = [], []
        for place, call in enumerate(self.calls.values(), len(keys)):
            column = f"c{place}"
            if self.keeps_order and call.operator == "distinct" and _is_collect(call):
                # Each value is collected from its first row in the group, and is null in the rest.
                peers = f"PARTITION BY {', '.join([*keys, column])}"
                is_first = f"{number} = min({number}) OVER ({peers})"
                marks.append(f"CASE WHEN {is_first} THEN {column} END AS first_{column}")
                call, column = replace(call, operator="function"), f"first_{column}"
            aggregates.append(_aggregate(run, call, column, types[place], number))
        if not operands:
            return Rows(1, {})
        if not keys:
            second = next(inputs, None)
            if second is None and (totals := _totals(list(self.calls.values()), first)):
                return Rows(1, dict(zip(self.calls, totals, strict=True)))
            inputs = chain([second] if second else [], inputs)
        source = f"(SELECT *, {', '.join(marks)} FROM t)" if marks else "t"
        sql = f"SELECT {', '.join([*keys, *(sql for sql, _ in aggregates)])} FROM {source}"
        if keys:
            order = [f"min({number})", *keys] if self.keeps_order else keys
            sql += f" GROUP BY {', '.join(keys)} ORDER BY {', '.join(order)}"
        batches_in = chain([first], inputs, self._empty_groups(types))
        results = [*types[: len(keys)], *(type for _, type in aggregates)]
        arrays = database.select(sql, batches_in, results, run.limits)
        names = [*self.keys, *self.calls]
        rows = Rows(len(arrays[0]), dict(zip(names, map(values.without_nan, arrays), strict=True)))
        if self.outer is None:
            return rows
        return self.outer.take(integers(rows, OUTER_ROW)).defining(rows.columns)

    def _inputs(
        self, run: Run, operands: list[Expression], batches: Batches
    ) -> Iterator[list[pa.Array]]:
        """The operands for each batch. If order matters, the rows' numbers come last."""
        is_ordered = self.keeps_order or any(map(_is_collect, self.calls.values()))
        count = 0

        def computed(rows: Rows) -> list[pa.Array]:
            arrays = [_full(run, run.value(operand, rows), rows.size) for operand in operands]
            run.limits.hold(sum(array.nbytes for array in arrays))
            return (
                [*arrays, pa.array(np.arange(count, count + rows.size))] if is_ordered else arrays
            )

        for batch in batches:
            for arrays in in_parts(batch, computed):
                count += len(arrays[0]) if arrays else 0
                yield arrays

    def _empty_groups(self, types: list[pa.DataType]) -> Iterator[list[pa.Array]]:
        """With no keys, each row around a subquery has a group. Aggregates skip these nulls."""
        if self.outer is not None and not self.has_keys:
            size = self.outer.size
            yield [pa.array(np.arange(size)), *(pa.nulls(size, type) for type in types[1:])]


def _is_collect(call: Expression) -> bool:
    return bool(_SYNONYMS.get(call.detail, call.detail) == "collect")


def _totals(calls: list[Expression], arrays: list[pa.Array]) -> list[pa.Array] | None:
    """The plainest aggregates of one batch, by Arrow, which starts far sooner than DuckDB."""
    totals = []
    for call, array in zip(calls, arrays, strict=False):
        match call.operator, call.detail:
            case "function", "count":
                totals.append(pa.array([len(array) - array.null_count]))
            case "distinct", "count" if equality.is_hashable(array.type):
                totals.append(pa.repeat(pc.count_distinct(equality.hashed(array)), 1))
            case _, "min" | "max" if equality.is_hashable(array.type):
                totals.append(pa.repeat(pc.min_max(array)[call.detail], 1))
            case "function", "sum" if array.type == FLOAT:
                totals.append(values.without_nan(pa.repeat(pc.sum(array, min_count=0), 1)))
            case _:
                return None
    return totals


def _full(run: Run, array: pa.Array, size: int) -> pa.Array:
    if len(array) != size and array.type == values.BOOLEAN:  # as in count(*)
        return pa.repeat(array[0], size)
    return run.limits.repeated(array, size)


def _of_one_type(run: Run, inputs: Iterator[list[pa.Array]]) -> Iterator[list[pa.Array]]:
    """Batches whose types agree. The keys of maps can differ, so those are joined into one."""
    first = next(inputs)
    types = [array.type for array in first]
    if any(map(_may_change, types)):
        names = list(map(str, range(len(first))))
        every = chain([first], inputs)
        parts = (Rows(len(each[0]), dict(zip(names, each, strict=True))) for each in every)
        yield list(gathered(parts, run.limits).columns.values())
        return
    yield first
    for arrays in inputs:
        for array, type in zip(arrays, types, strict=True):
            if not values.fits(array.type, type):
                raise QueryError(f"Cannot mix {describe(type)} with {describe(array.type)}.")
        yield list(map(values.cast, arrays, types))


def _may_change(type: pa.DataType) -> bool:
    if values.is_list(type):
        return _may_change(type.value_type)
    return bool(type == NULL or (values.is_map(type) and type != values.PATH))


def _operand(call: Expression) -> Expression:
    wanted = 2 if call.detail.startswith("percentile") else 1
    if len(call.operands) != wanted:
        count = "a number and a share from 0 to 1" if wanted == 2 else "one argument"
        raise QueryError(f"{call.detail} takes {count}.", call.start_pos)
    return call.operands[0]


def _aggregate(
    run: Run, call: Expression, column: str, type: pa.DataType, order: str
) -> tuple[str, pa.DataType]:
    """The SQL of an aggregate over a column of this type, and the type of its result."""
    name, is_distinct = _SYNONYMS.get(call.detail, call.detail), call.operator == "distinct"
    operand = f"DISTINCT {column}" if is_distinct else column
    match name:
        case "count":
            return f"count({operand})", INTEGER
        case "min" | "max":
            return f"{name}({column})", type
        case "collect":
            items = f"list({operand} ORDER BY {column if is_distinct else order})"
            return f"coalesce({items} FILTER (WHERE {column} IS NOT NULL), [])", pa.list_(type)
        case "avg" if type == DURATION:
            return f"avg({operand})", DURATION
        case "sum" if type == DURATION:
            items = f"list({operand}) FILTER (WHERE {column} IS NOT NULL)"
            return f"coalesce(list_reduce({items}, lambda a, b: a + b), INTERVAL 0 DAY)", DURATION
    if type not in _NUMBERS:
        message = f"{call.detail} takes numbers. Here it has {describe(type)}."
        raise QueryError(message, call.start_pos)
    match name:
        case "sum" if type == FLOAT:
            return f"coalesce(sum({operand}), 0)", FLOAT
        case "sum":
            return f"CAST(coalesce(sum({operand}), 0) AS BIGINT)", INTEGER
        case "percentile_cont":
            return f"quantile_cont({operand}, {_share(run, call)})", FLOAT
        case "percentile_disc":
            return f"quantile_disc({operand}, {_share(run, call)})", type
    return f"{name}({operand})", FLOAT


def _share(run: Run, call: Expression) -> str:
    share = run.constant(call.operands[1])
    if type(share) not in (int, float) or not 0 <= share <= 1:
        raise QueryError("A percentile is a share from 0 to 1.", call.operands[1].start_pos)
    return f"{share:.15f}"
