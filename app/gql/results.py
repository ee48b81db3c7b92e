"""A statement's rows as the table that its caller gets."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa

from densigraph.app.expressions import elements, times, values
from densigraph.app.expressions.evaluator import Evaluator
from densigraph.app.expressions.rows import Rows
from densigraph.app.expressions.values import DURATION, EDGE, NODE, NULL
from densigraph.app.gql.run import Run

COUNTS = (
    "nodesCreated",
    "edgesCreated",
    "propertiesSet",
    "labelsChanged",
    "nodesDeleted",
    "edgesDeleted",
)


def table_of(run: Run, rows: Rows) -> pa.Table:
    """Nodes and edges come whole, and durations as ISO 8601 text."""
    columns, held = {}, 0
    whole = partial(elements.whole, run.snapshot, limits=run.limits)
    for name in rows.columns:
        column = _shown(rows.array(name, run.limits), whole)
        run.limits.hold(held := held + column.nbytes)
        is_slice = column.get_total_buffer_size() > 2 * column.nbytes + 4096
        columns[name] = pa.concat_arrays([column]) if is_slice and column.type != NULL else column
    return pa.table(columns)


def counts_of(run: Run) -> pa.Table:
    return pa.table({name: [run.counts[name]] for name in COUNTS})


def for_config(evaluator: Evaluator, array: pa.Array) -> pa.Array:
    """Values as a procedure's config takes them: a node is its id, and an edge is its flat row."""

    def show(held: pa.Array) -> pa.Array:
        if held.type == NODE:
            return evaluator.member(held, "_id")
        return elements.whole(evaluator.snapshot, held, evaluator.limits)

    return _shown(array, show)


def _shown(array: pa.Array, show: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """The values, with `show` of the nodes and edges in them."""
    if array.type in (NODE, EDGE):
        return show(array)
    if values.is_list(array.type):
        return values.with_items(array, lambda items: _shown(items, show))
    if values.is_map(array.type):
        fields = {name: _shown(field, show) for name, field in values.fields_of(array).items()}
        return values.map_array(fields, len(array), values.nulls_of(array))
    return times.duration_texts(array) if array.type == DURATION else array
