"""RETURN and WITH: columns, groups, order and page."""

from collections.abc import Iterable
from dataclasses import replace

from densigraph.app.expressions import syntax
from densigraph.app.expressions.errors import QueryError
from densigraph.app.expressions.rows import ONE_ROW, Rows, in_parts
from densigraph.app.expressions.syntax import Expression, Projection
from densigraph.app.gql.grouping import Groups
from densigraph.app.gql.plan import has_aggregate, is_grouped
from densigraph.app.gql.run import OUTER_ROW, Batches, Run, integers, prefixed
from densigraph.app.gql.sorting import sort_key, sorted_rows

MAX_COLUMNS = 1000
_KEPT = syntax.hidden("kept")


def project(run: Run, clause: Projection, batches: Batches, outer: Rows | None) -> Batches:
    """The clause's rows. Ties and unsorted rows keep their order.

    In a subquery, the rows that come from each row of `outer` are grouped and paged on their own.
    """
    first = next(batches)
    batches = prefixed(first, batches)
    items = _items(run, clause, first)
    slots = {name: syntax.hidden("column", place) for place, name in enumerate(items)}
    columns = _columns(clause, items, slots)
    if is_grouped(clause):
        groups = Groups(_keys(clause, items), first, outer, clause.follows_sort)
        columns = {name: groups.rewritten(column) for name, column in columns.items()}
        having = clause.having and groups.rewritten(_written_out(clause.having, items))
        batches = groups.rows(run, batches).batches(run.most_batch_rows)
        batches = run.filtered(batches, having) if having else batches

    for batch in _paged(run, clause, columns, batches, outer):
        rows = batch
        if clause.where:
            rows = rows.where(run.passes(syntax.variable(_KEPT, clause.where.start_pos), rows))
        named = {name: rows.columns[slot] for name, slot in slots.items()}
        if outer is None or clause.returns:
            yield rows.only([OUTER_ROW]).defining(named)
        else:
            yield outer.take(integers(rows, OUTER_ROW)).defining(named)


def _columns(
    clause: Projection, items: dict[str, Expression], slots: dict[str, str]
) -> dict[str, Expression]:
    """All that is computed for a row, in turn: the items, the sort's keys and the WHERE.

    Each item goes to its slot, a hidden variable, so that its name hides no variable from the
    other items. The keys and the WHERE read it there, and do not compute it again.
    """
    columns = {slots[name]: item for name, item in items.items()}
    by_name = {name: item.made("variable", detail=slots[name]) for name, item in items.items()}
    by_meaning = {item.meaning: by_name[name] for name, item in items.items() if not item.is_random}
    for place, sort in enumerate(clause.ordering):
        columns[sort_key(place)] = _replaced(_as_key(sort.expression, place), by_name, by_meaning)
    if clause.where:
        columns[_KEPT] = _replaced(clause.where, by_name, {})
    return columns


def _paged(
    run: Run,
    clause: Projection,
    columns: dict[str, Expression],
    batches: Batches,
    outer: Rows | None,
) -> Batches:
    """The columns of the rows that are on the page, in order."""
    skip, limit = _count(run, clause.skip) or 0, _count(run, clause.limit)
    stop = None if limit is None else skip + limit
    if clause.distinct and clause.grouping is not None:  # two groups may give the same columns
        distinct = Groups(list(map(syntax.variable, columns)), ONE_ROW, outer, clause.follows_sort)
        rows = distinct.rows(run, _computed(run, columns, batches))
        batches, columns = rows.batches(run.most_batch_rows), _as_they_are(columns)
    if outer is None and not clause.ordering:
        return _computed(run, columns, _page(batches, skip, limit))
    if stop is None:
        batches = _computed(run, columns, batches)
        if not clause.ordering and not skip:
            return batches
        return sorted_rows(run, clause.ordering, batches, skip, stop).batches(run.most_batch_rows)

    # The rows that are not on the page get only the keys, and the items that those read.
    keys = {sort_key(place) for place in range(len(clause.ordering))}
    needed = keys.union(*(columns[key].variables for key in keys))
    early = {name: column for name, column in columns.items() if name in needed}
    late = {name: column for name, column in columns.items() if name not in needed}
    read_late = frozenset[str]().union(*(column.variables for column in late.values()))
    page = sorted_rows(run, clause.ordering, _computed(run, early, batches, read_late), skip, stop)
    return _computed(run, late, page.batches(run.most_batch_rows), early)


def _as_they_are(names: Iterable[str]) -> dict[str, Expression]:
    return {name: syntax.variable(name) for name in names}


def _items(run: Run, clause: Projection, rows: Rows) -> dict[str, Expression]:
    """The columns by name: an alias, or else the expression as it was written."""
    names = [name for name in rows.columns if not syntax.is_hidden(name)] if clause.star else []
    items, written = _as_they_are(names), set()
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
    return _replaced(expression, items, {item.meaning: item for item in items.values()})


def _replaced(
    expression: Expression,
    by_name: dict[str, Expression],
    by_meaning: dict[tuple[object, ...], Expression],
) -> Expression:
    """An expression with these variables replaced, and the parts that have these meanings."""

    def replaced(part: Expression, own: frozenset[str]) -> Expression:
        if part.operator == "variable" and part.detail in by_name and part.detail not in own:
            return by_name[part.detail]
        if part.meaning in by_meaning and part.variables.isdisjoint(own):
            return by_meaning[part.meaning]
        if part.is_aggregate:
            return part
        if part.operator == "subquery":
            given = {name: by_name[name] for name in sorted(part.variables & by_name.keys() - own)}
            return part.made("let", part, *given.values(), detail=tuple(given))
        own = own.union(part.detail) if part.operator == "loop" else own
        return replace(part, operands=tuple(replaced(each, own) for each in part.operands))

    return replaced(expression, frozenset())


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
    run: Run, columns: dict[str, Expression], batches: Batches, kept: Iterable[str] = ()
) -> Batches:
    """The columns for each batch, beside those of its variables that are `kept`."""

    def computed(rows: Rows) -> Rows:
        for name, column in columns.items():
            rows = rows.defining({name: run.shared(column, rows)})
        return rows.only([OUTER_ROW, *kept, *columns])

    for batch in batches:
        yield from in_parts(batch, computed)


def _page(batches: Batches, skip: int, limit: int | None) -> Batches:
    """The rows from `skip` on. It asks for no batch after the one that completes the page."""
    for batch in batches:
        page = batch.slice(skip, batch.size if limit is None else skip + limit)
        yield page
        skip = max(skip - batch.size, 0)
        if limit is not None and not (limit := limit - page.size):
            return
