"""The properties and labels that a config names, or a refusal with the nearest right name."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.algorithms.arrays import Floats, Mask, Rows
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.validation import unknown
from densigraph.app.spaces.excerpt import Excerpt
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.values import type_name

_MOST_NAMED = 5
_COPY_IT = " Edges have it. Copy it to the nodes first."
_IF_EDGES_HAVE_IT = {
    "nodeProperty": " Edges have it: did you mean weight?",
    "nodeWeight": " Edges have it: did you mean weight?",
    "properties": " Edges have it: did you mean edgeProperties?",
}


def node_values(snapshot: Snapshot, name: str, key: str) -> pa.Array:
    """Each node's value of the property that the config's `key` names. Vectors may be narrow."""
    if name in snapshot.node_types:
        return snapshot.stored_node_property(name)
    if not snapshot.node_count:
        return pa.array([], pa.int64())
    hint = _IF_EDGES_HAVE_IT.get(key, _COPY_IT) if name in snapshot.edge_types else ""
    raise Refusal(f"{key}: {unknown('node property', name, snapshot.node_types)}{hint}", field=key)


def edge_values(snapshot: Snapshot, name: str, key: str) -> pa.Array:
    """Each edge's value of the property that the config's `key` names."""
    if name in snapshot.edge_types:
        return snapshot.edge_property(name)
    if not snapshot.node_count:
        return pa.array([], pa.int64())
    meant = "properties" if key == "edgeProperties" else "nodeProperty"
    hint = f" Nodes have it: did you mean {meant}?" if name in snapshot.node_types else ""
    raise Refusal(f"{key}: {unknown('edge property', name, snapshot.edge_types)}{hint}", field=key)


def as_floats(values: pa.Array, name: str, key: str) -> Floats:
    """Numbers as floats, NaN where missing. The array may be read-only."""
    if values.type in (pa.int64(), pa.float64(), pa.null()):
        floats: Floats = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return floats
    stray = stray_word(values)
    cause = f" It is text because of values such as {stray[:60]!r}." if stray else ""
    kind = type_name(values.type)
    raise Refusal(f"{key}: {name!r} holds {kind} values, not numbers.{cause}", field=key)


def as_integers(values: pa.Array, name: str, key: str) -> pa.Array:
    """Whole numbers, null where missing. They may be floats, as pandas has integers with gaps."""
    if values.type == pa.float64():
        with suppress(pa.ArrowInvalid):
            values = pc.if_else(pc.is_nan(values), None, values).cast(pa.int64())
    if values.type != pa.int64():
        kind = type_name(values.type)
        raise Refusal(f"{key}: {name!r} holds {kind} values, not integers.", field=key)
    return values


def stray_word(values: pa.Array) -> str | None:
    """In a column of text that is mostly numbers, the first value that is not one."""
    from densigraph.graph_store.files.cells import stray_cell

    stray = stray_cell(values) if values.type == pa.string() else None
    return stray[1] if stray else None


def labelled(snapshot: Snapshot, labels: tuple[str, ...], key: str) -> Mask:
    """The nodes, or for `edgeLabels` the edges, with any of the labels. Each must be in use."""
    edges = key == "edgeLabels"
    find = snapshot.edges_labelled if edges else snapshot.nodes_labelled
    mask = np.zeros(snapshot.edge_count if edges else snapshot.node_count, np.bool_)
    for label in set(labels):
        found = find([label])
        if snapshot.node_count and not found.any() and not isinstance(snapshot, Excerpt):
            known = snapshot.describe()["edgeLabels" if edges else "nodeLabels"]
            raise Refusal(f"{key}: {unknown('label', label, known)}", field=key)
        mask |= found
    return mask


def node_name(snapshot: Snapshot, row: int) -> str:
    return repr(snapshot.node_ids[int(row)].as_py()[:100])


def some_nodes(snapshot: Snapshot, rows: Rows) -> str:
    """The first few ids, for a message."""
    more = f" and {len(rows) - _MOST_NAMED:,} more" if len(rows) > _MOST_NAMED else ""
    return ", ".join(node_name(snapshot, row) for row in rows[:_MOST_NAMED]) + more
