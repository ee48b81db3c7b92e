"""What a snapshot holds of the nodes and edges in an array."""

from collections.abc import Callable, Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from densigraph.app.expressions import values
from densigraph.app.expressions.limits import Limits
from densigraph.app.expressions.syntax import Expression
from densigraph.app.expressions.values import EDGE, NODE, STRING, Indices, Mask
from densigraph.graph_store.column import Column, Keys
from densigraph.graph_store.selection import Selection
from densigraph.graph_store.snapshot import Snapshot

BUILT_IN = {NODE: ("_id", "_labels"), EDGE: ("_from", "_to", "_label")}
_FEW, _MANY = 64, 16_384
"""Rows are read from the whole column if they are over one in `_FEW`, or over `_MANY`."""
_REMEMBERED_LABELS = 16
_TRUE = pa.array([True])


class _Labelling(NamedTuple):
    mask: Mask
    is_universal: bool


_labelled: WeakKeyDictionary[Column, tuple[Keys, dict[str, _Labelling]]] = WeakKeyDictionary()


def count_of(snapshot: Snapshot, type: pa.DataType) -> int:
    return snapshot.node_count if type == NODE else snapshot.edge_count


def property_types(snapshot: Snapshot, type: pa.DataType) -> Mapping[str, pa.DataType]:
    return snapshot.node_types if type == NODE else snapshot.edge_types


def property_of(snapshot: Snapshot, elements: pa.Array, name: str, limits: Limits) -> pa.Array:
    """Null where it is NaN, and where no node, or no edge, has a property of that name."""
    kind = elements.type
    type = property_types(snapshot, kind).get(name)
    if type is None and name not in BUILT_IN[kind]:
        return pa.nulls(len(elements))
    read = snapshot.node_property if kind == NODE else snapshot.edge_property

    def at(rows: Indices) -> pa.Array:
        if (column := stored_densely(snapshot, kind, name)) is not None:
            return _picked(column, rows, limits)
        if type is not None and not values.is_list(type):
            if len(rows) * _FEW > count_of(snapshot, kind) or len(rows) > _MANY:
                return _picked(read(name), rows, limits)
            if len(rows) == 1 or type != STRING:
                return read(name, rows)
        selection = _selection(snapshot, kind, rows, [name])
        if len(rows) > 1:
            limits.hold_array(selection.nbytes)
        return _one_array(selection.column(name))

    return values.without_nan(_where_present(elements, at))


def stored_densely(snapshot: Snapshot, kind: pa.DataType, name: str) -> pa.Array | None:
    """The values of a property, or `_id`, for all rows, if the store holds just that array."""
    if kind == NODE and name == "_id":
        column: Column | None = snapshot.node_set.ids
    else:
        column = (snapshot.node_columns if kind == NODE else snapshot.edge_columns).get(name)
    if column is None or len(column.layers) != 1 or values.is_list(column.type):
        return None
    keys = (snapshot.node_set if kind == NODE else snapshot.edge_set).keys
    return column.dense(keys) if len(column) == len(keys) else None


def whole(snapshot: Snapshot, elements: pa.Array, limits: Limits) -> pa.Array:
    """Each node or edge as its flat row."""

    def at(rows: Indices) -> pa.Array:
        return _as_maps(_selection(snapshot, elements.type, rows), limits)

    return _where_present(elements, at)


def properties_of(snapshot: Snapshot, elements: pa.Array, limits: Limits) -> pa.Array:
    """Each one's properties as a map. Its keys are those that any of them has."""
    names = list(property_types(snapshot, elements.type))

    def at(rows: Indices) -> pa.Array:
        return _as_maps(_selection(snapshot, elements.type, rows, names).without_empty(), limits)

    return _where_present(elements, at)


def end_of(snapshot: Snapshot, edges: pa.Array, end: int) -> pa.Array:
    """Each edge's source, for `end` 0, or its target."""
    return pa.array(snapshot.edge_ends[end], NODE).take(edges)


def labelled(
    snapshot: Snapshot, type: pa.DataType, labels: Expression, rows: Indices | slice
) -> Mask:
    """Which of these nodes, or edges, fit a label expression."""
    if labels.operator == "label":
        mask = with_label(snapshot, type, labels.detail)
        span = _as_slice(rows)
        return mask[span] if isinstance(span, slice) else mask.take(span)
    masks = [labelled(snapshot, type, operand, rows) for operand in labels.operands]
    if labels.operator == "NOT":
        return ~masks[0]
    join = np.logical_and if labels.operator == "AND" else np.logical_or
    return np.asarray(join.reduce(masks))


def has_labels(snapshot: Snapshot, elements: pa.Array, labels: Expression) -> pa.Array:
    is_plain = labels.operator == "label" and len(elements) and not elements.null_count
    if is_plain and _labelling(snapshot, elements.type, labels.detail).is_universal:
        return _TRUE
    return _where_present(
        elements, lambda rows: pa.array(labelled(snapshot, elements.type, labels, rows))
    )


def with_label(snapshot: Snapshot, type: pa.DataType, label: str) -> Mask:
    """Which of all the nodes, or edges, have a label."""
    return _labelling(snapshot, type, label).mask


def _labelling(snapshot: Snapshot, type: pa.DataType, label: str) -> _Labelling:
    """It is kept while the elements and their labels stay as they are."""
    column = snapshot.node_labels if type == NODE else snapshot.edge_labels
    keys = (snapshot.node_set if type == NODE else snapshot.edge_set).keys
    known = _labelled.get(column)
    if known is None or known[0] is not keys or len(known[1]) > _REMEMBERED_LABELS:
        known = _labelled[column] = keys, {}
    if label not in known[1]:
        mask = (snapshot.nodes_labelled if type == NODE else snapshot.edges_labelled)([label])
        known[1][label] = _Labelling(mask, bool(mask.all()))
    return known[1][label]


def _where_present(elements: pa.Array, read: Callable[[Indices], pa.Array]) -> pa.Array:
    """What `read` gives for the rows of the elements, and null for each null among them."""
    if not elements.null_count:
        return read(elements.to_numpy())
    absent = np.asarray(elements.is_null())
    found = read(np.asarray(elements.drop_null()))
    return found.take(pa.array(np.cumsum(~absent) - 1, mask=absent))


def _selection(
    snapshot: Snapshot, type: pa.DataType, rows: Indices, names: list[str] | None = None
) -> Selection:
    return (snapshot.select_nodes if type == NODE else snapshot.select_edges)(rows, names)


def _as_maps(selection: Selection, limits: Limits) -> pa.Array:
    if len(selection) > 1:
        limits.hold_array(selection.nbytes)
    table = selection.table()
    fields = dict(zip(table.column_names, map(_one_array, table.columns), strict=True))
    return values.map_array(fields, len(selection))


def _one_array(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _picked(column: pa.Array, rows: Indices, limits: Limits) -> pa.Array:
    span = _as_slice(rows)
    return column[span] if isinstance(span, slice) else limits.take(column, rows)


def _as_slice(rows: Indices | slice) -> slice | Indices:
    """Rows that follow one another as a slice, which is read with no copy."""
    if not isinstance(rows, slice) and len(rows) > _FEW:
        first, last = int(rows[0]), int(rows[-1])
        if last - first + 1 == len(rows) and (rows[1:] > rows[:-1]).all():
            return slice(first, last + 1)
    return rows
