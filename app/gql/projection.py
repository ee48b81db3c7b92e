"""RETURN and WITH: columns, groups, order and page."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.app.expressions import database, equality, syntax, values
from densigraph.app.expressions.errors import QueryError
from densigraph.app.expressions.rows import ONE_ROW, Rows, gathered, in_parts
from densigraph.app.expressions.syntax import Expression, Projection, Sort
from densigraph.app.expressions.values import INTEGER, Indices
from densigraph.app.gql.grouping import Groups
from densigraph.app.gql.plan import has_aggregate, is_grouped
from densigraph.app.gql.run import OUTER_ROW, Batches, Run, integers

MAX_COLUMNS = 1000
_FEW_ROWS = 4096
"""Arrow sorts so many rows in less time than DuckDB takes to start."""
_KEPT = syntax.hidden("kept")


def project(run: Run, clause: Projection, batches: Batches, outer: Rows | None) -> Batches:
    """Ties and unsorted rows keep their order; groups are in the order of their keys.

    In a subquery, the rows that come from each row of `outer` are grouped and paged on their own.
    """
    first = next(batches)
    batches = _prefixed(first, batches)
    items = _items(run, clause, first)
    columns = dict(items)
    for place, sort in enumerate(clause.ordering):
        columns[syntax.hidden("key", place)] = _written_out(_as_key(sort.expression, place), items)
    if clause.where:
        columns[_KEPT] = _written_out(clause.where, items)
    shown = list(items) if outer is None else [OUTER_ROW, *items]

    if is_grouped(clause):
        groups = Groups(_keys(clause, items), first, outer)
        columns = {name: groups.rewritten(column) for name, column in columns.items()}
        having = clause.having and groups.rewritten(_written_out(clause.having, items))
        batches = groups.rows(run, batches).batches(run.most_batch_rows)
        batches = run.filtered(batches, having) if having else batches
    skip, limit = _count(run, clause.skip) or 0, _count(run, clause.limit)
    repeats = clause.distinct and (clause.grouping is not None)
    if outer is None and not clause.ordering and not repeats:
        batches = _computed(run, columns, _page(batches, skip, limit), clause.where)
    elif limit is not None and not repeats and not any(each.is_random for each in items.values()):
        # Only the keys are computed for the rows that are not on the page.
        keys = {name: key for name, key in columns.items() if name not in (*items, _KEPT)}
        read = frozenset[str]().union(*(column.variables for column in columns.values()))
        keyed = _computed(run, keys, batches, None, read)
        page = _sorted(run, clause.ordering, keyed, skip, skip + limit)
        rest = {name: column for name, column in columns.items() if name not in keys}
        batches = _computed(run, rest, page.batches(run.most_batch_rows), clause.where)
    else:
        batches = _computed(run, columns, batches, clause.where)
        if repeats:
            batches = _distinct(run, list(columns), batches, outer)
        if clause.ordering or skip or limit is not None:
            stop = None if limit is None else skip + limit
            batches = _sorted(run, clause.ordering, batches, skip, stop).batches(
                run.most_batch_rows
            )

    for batch in batches:
        rows = batch.where(run.passes(syntax.variable(_KEPT), batch)) if clause.where else batch
        rows = rows.only(shown)
        if outer is not None and not clause.returns:
            rows = outer.take(integers(rows, OUTER_ROW)).defining(rows.columns)
        yield rows


def _prefixed(first: Rows, batches: Batches) -> Batches:
    yield first
    yield from (batch for batch in batches if batch.size)


def _items(run: Run, clause: Projection, rows: Rows) -> dict[str, Expression]:
    """The columns by name: an alias, or else the expression as it was written."""
    names = [name for name in rows.columns if not syntax.is_hidden(name)] if clause.star else []
    items, written = {name: syntax.variable(name) for name in names}, set()
    for item, alias in clause.items:
        text = (
            item.detail if item.operator == "variable" else run.text[item.start_pos : item.end_pos]
        )
        name = text if alias is None else alias
        if name in written:
            raise QueryError(f"Two columns are named {name!r}. Rename one with AS.", item.start_pos)
        if "\0" in name:
            raise QueryError("A column's name has no NUL. Name this one with AS.", item.start_pos)
        if not clause.returns and alias is None and item.operator != "variable":
            raise QueryError("In WITH, an expression needs a name. Add AS.", item.start_pos)
        written.add(name)
        items[name] = item
    if clause.returns and not 0 < len(items) <= MAX_COLUMNS:
        raise QueryError(f"RETURN gives 1 to {MAX_COLUMNS:,} columns, not {len(items):,}.")
    return items


def _as_key(key: Expression, place: int) -> Expression:
    if key.operator in ("literal", "parameter"):
        message = "A key is a column's name or an expression, not a position or a string."
        raise QueryError(message, key.start_pos)
    if place == MAX_COLUMNS:
        raise QueryError(f"There may be {MAX_COLUMNS:,} keys.", key.start_pos)
    return key


def _written_out(expression: Expression, items: dict[str, Expression]) -> Expression:
    """An expression that follows the columns, with each column's name replaced by its value."""
    returned = {item.meaning for item in items.values()}

    def written_out(part: Expression, own: frozenset[str]) -> Expression:
        if part.operator == "variable" and part.detail in items.keys() - own:
            return items[part.detail]
        if part.is_aggregate or part.meaning in returned:
            return part
        if part.operator == "subquery":
            renamed = {name: items[name] for name in sorted(part.variables & items.keys() - own)}
            return part.made("let", part, *renamed.values(), detail=tuple(renamed))
        own = own.union(part.detail) if part.operator == "loop" else own
        return replace(part, operands=tuple(written_out(each, own) for each in part.operands))

    return written_out(expression, frozenset())


def _keys(clause: Projection, items: dict[str, Expression]) -> list[Expression]:
    """What the rows are grouped by: by default, the columns with no aggregate."""
    if clause.grouping is None:
        # In `n {.name, friends: collect(…)}` the key is n.
        owners = (
            each.operands[0] if each.operator == "map projection" and has_aggregate(each) else each
            for each in items.values()
        )
        return [key for key in owners if not has_aggregate(key)]
    return [_written_out(_as_key(key, place), items) for place, key in enumerate(clause.grouping)]


def _count(run: Run, expression: Expression | None) -> int | None:
    if expression is None:
        return None
    count = run.constant(expression)
    if type(count) is not int or count < 0:
        raise QueryError("SKIP and LIMIT take a whole number, 0 or more.", expression.start_pos)
    return min(count, 2**61)


def _computed(
    run: Run,
    columns: dict[str, Expression],
    batches: Batches,
    where: Expression | None,
    kept: Iterable[str] = (),
) -> Batches:
    """The columns for each batch, beside those of its variables that are `kept`."""

    def computed(rows: Rows) -> Rows:
        known = {}  # so that a column which is also a key is computed once
        for column in columns.values():
            if column not in known:
                known[column] = run.shared(column, rows)
        result = rows.only([OUTER_ROW, *kept]).defining(
            {name: known[at] for name, at in columns.items()}
        )
        if where:
            run.test(syntax.variable(_KEPT, where.start_pos), result.slice(0, 0))
        return result

    for batch in batches:
        yield from in_parts(batch, computed)


def _distinct(run: Run, names: list[str], batches: Batches, outer: Rows | None) -> Batches:
    keys = list(map(syntax.variable, names))
    return Groups(keys, ONE_ROW, outer).rows(run, batches).batches(run.most_batch_rows)


def _page(batches: Batches, skip: int, limit: int | None) -> Batches:
    """The rows from `skip` on. It asks for no batch after the one that completes the page."""
    for batch in batches:
        page = batch.slice(skip, batch.size if limit is None else skip + limit)
        yield page
        skip = max(skip - batch.size, 0)
        if limit is not None and not (limit := limit - page.size):
            return


def _sorted(
    run: Run, sorts: tuple[Sort, ...], batches: Batches, skip: int, stop: int | None
) -> Rows:
    """The sorted rows from `skip` to `stop`. Rows that cannot be among them are let go early."""
    rows = next(batches)
    if OUTER_ROW in rows.columns:
        rows = gathered(_prefixed(rows, batches), run.limits)
        rows = rows.take(_order(run, sorts, rows, None))
        owners = integers(rows, OUTER_ROW)
        places = np.arange(rows.size) - owners.searchsorted(owners)
        return rows.where((places >= skip) & (places < (rows.size if stop is None else stop)))
    while True:
        enough = np.inf if stop is None else 2 * stop + run.most_batch_rows // 2
        before = rows.size
        rows = gathered(_prefixed(rows, _until(batches, enough)), run.limits)
        is_last = rows.size - before < enough
        rows = rows.take(_order(run, sorts, rows, stop)).compacted(run.limits)
        if is_last:
            return rows.slice(skip, rows.size)


def _until(batches: Batches, enough: float) -> Batches:
    for batch in batches:
        yield batch
        if (enough := enough - batch.size) <= 0:
            return


def _order(run: Run, sorts: tuple[Sort, ...], rows: Rows, limit: int | None) -> Indices:
    """The first `limit` rows in sorted order."""
    if rows.size < 2:
        return np.arange(rows.size)[:limit]
    names = [syntax.hidden("key", place) for place in range(len(sorts))]
    ways = [(sort.descending, sort.nulls_first) for sort in sorts]
    if OUTER_ROW in rows.columns:
        names, ways = [OUTER_ROW, *names], [(False, False), *ways]
    arrays = [rows.array(name, run.limits) for name in names]
    if rows.size <= _FEW_ROWS and all(equality.is_hashable(array.type) for array in arrays):
        arrow_keys = [
            (place, "descending" if descending else "ascending", "at_start" if first else "at_end")
            for place, (descending, first) in enumerate(ways)
        ]
        order = pc.sort_indices(pa.record_batch(arrays, [""] * len(arrays)), arrow_keys)
        return values.numbers(order.view(INTEGER))[:limit]
    keys = [
        f"c{place} {'DESC' if descending else 'ASC'} NULLS {'FIRST' if first else 'LAST'}"
        for place, (descending, first) in enumerate(ways, 1)
    ]
    page = "" if limit is None else f"LIMIT {limit:d}"
    sql = f"SELECT c0 FROM t ORDER BY {', '.join(keys)}, c0 {page}"
    batch = [pa.array(np.arange(rows.size)), *arrays]
    return values.numbers(database.select(sql, [batch], [INTEGER], run.limits)[0])
