"""MERGE: matches a path, and makes it once for each distinct key that has no match.

The result is that of taking the rows in order. The first row with a missing key creates, and the
later ones with that key match what it made. A graph has one writer at a time, so two statements
never both find a key missing.
"""

import numpy as np
import pyarrow as pa

from densigraph.app.expressions import equality, syntax
from densigraph.app.expressions.errors import QueryError
from densigraph.app.expressions.rows import Rows, gathered
from densigraph.app.expressions.values import Indices
from densigraph.app.gql.insertion import insert
from densigraph.app.gql.matching import ROW, Matcher
from densigraph.app.gql.patterns import properties_of
from densigraph.app.gql.plan import Needs
from densigraph.app.gql.run import Run, integers, numbered, without
from densigraph.app.gql.updates import update


def merge(run: Run, clause: syntax.Merge, rows: Rows) -> Rows:
    path, limits = clause.path, run.limits
    matcher = Matcher(run, syntax.Match([path], None), rows, Needs(variables=None))
    matched = gathered(matcher.matches(rows, keep_row=True), limits)
    is_missing = np.ones(rows.size, np.bool_)
    is_missing[integers(matched, ROW)] = False
    missing = numbered(rows, ROW).where(is_missing)

    _, firsts, groups = np.unique(_keys(run, path, missing), return_index=True, return_inverse=True)
    is_first = np.zeros(missing.size, np.bool_)
    is_first[firsts] = True
    directed = [
        element._replace(direction="right") if element.direction == "any" else element
        for element in path.elements
    ]
    created = insert(run, [path._replace(elements=directed)], missing.where(is_first))
    creators = (np.cumsum(is_first) - 1)[firsts[groups[~is_first]]]
    made = without(created, *missing.columns).take(creators)
    matched = _in_order(run, matched, missing.where(~is_first).defining(made.columns))

    for changes in clause.on_create:
        update(run, changes, created)
    for changes in clause.on_match:
        update(run, changes, matched)
    return without(_in_order(run, matched, created), ROW)


def _in_order(run: Run, *parts: Rows) -> Rows:
    rows = gathered(parts, run.limits)
    return rows.take(np.argsort(integers(rows, ROW), kind="stable"))


def _keys(run: Run, path: syntax.Path, rows: Rows) -> Indices:
    """A number for each row, equal where two rows would make the same path."""
    nodes = [
        integers(rows, each.variable) for each in path.elements if each.variable in rows.columns
    ]
    if len(nodes) == 2 and len(path.elements) == 3 and path.elements[1].direction == "any":
        nodes = [np.minimum(*nodes), np.maximum(*nodes)]
    columns = [pa.array(column) for column in nodes]
    for element in path.elements:
        for name, value in properties_of(run, element).items():
            column = run.value(value, rows)
            if column.null_count:
                message = f"MERGE cannot find or make a path whose {name} is null."
                raise QueryError(f"{message} Filter those rows out first.", value.start_pos)
            if len(column) == rows.size:
                columns.append(column)
    if rows.size < 2 or not columns:
        return np.zeros(rows.size, np.int64)
    return equality.row_codes(columns, [column[:0] for column in columns], run.limits)[0]
