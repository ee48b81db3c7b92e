"""Telling an update of a node from another thing that happens to have its id."""

from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.batch import LABELS_TYPE
from densigraph.graph_store.column import Keys, Mask, locate, valid
from densigraph.graph_store.errors import WouldReplace
from densigraph.graph_store.properties import as_held
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.values import differing

Replace = Literal["always", "same label", "never"]
"""Which rows may change a value that a node has.

With "same label", all but those that have labels and share none with their node. With "never",
none may change a value from before their table.
"""

_KEEP_APART = "If they are different things, give them different ids, as the option idPrefix does."


def check_merge(
    graph: Snapshot,
    keys: Keys,
    labels: pa.Array | None,
    values: Mapping[str, pa.Array],
    replace: Replace,
) -> list[str]:
    """Refuse a row that would change a value which it may not. Gives notes for the user.

    `graph` has each row's node, under the row's key, but nothing else of the rows yet.
    """
    if replace == "always":
        return []
    if replace == "never":
        for row, name, old in _changes_to_graph(graph, keys, np.arange(len(keys)), values):
            raise _refusal(graph, keys[row], row, name, old, "another file gave")
    if labels is None:
        return []

    node_labels = graph.node_labels.at(keys).cast(LABELS_TYPE)
    strangers = np.flatnonzero(_share_none(labels, node_labels))
    for row, name, old in _changes_to_graph(graph, keys, strangers, values):
        raise _refusal(graph, keys[row], row, name, old, _unlike(labels[row], node_labels[row]))

    later, earlier = _repeats(keys, np.flatnonzero(valid(labels)))
    unlike = _share_none(labels.take(later), labels.take(earlier))
    later, earlier = later[unlike], earlier[unlike]
    for name, array in values.items():
        if len(later) and len(changed := _changed(array.take(earlier), array.take(later))):
            row, other = later[changed[0]], earlier[changed[0]]
            reason = _unlike(labels[row], labels[other])
            raise _refusal(graph, keys[row], row, name, array[other], reason)

    is_joined = np.zeros(len(keys), np.bool_)
    is_joined[strangers] = valid(node_labels)[strangers]
    is_joined[later] = True
    if not values or not len(joined := np.flatnonzero(is_joined)):
        return []
    node = graph.node_set.ids.get(keys[joined[0]]).as_py()
    return [
        f"{len(joined):,} rows were merged into nodes that have other labels, such as the node "
        f"{node[:100]!r}. No value was replaced. {_KEEP_APART}"
    ]


def _repeats(keys: Keys, rows: Keys) -> tuple[Keys, Keys]:
    """Those of some rows whose key an earlier one has, and for each the first with that key."""
    rows = rows[np.argsort(keys[rows], kind="stable")]
    is_first = np.diff(keys[rows], prepend=-1) > 0
    first = rows[is_first][np.cumsum(is_first) - 1]
    return rows[~is_first], first[~is_first]


def _changes_to_graph(
    graph: Snapshot, keys: Keys, rows: Keys, values: Mapping[str, pa.Array]
) -> Iterator[tuple[int, str, pa.Scalar]]:
    """For each property that these rows would change: the first such row, and the old value."""
    for name, array in values.items():
        if len(rows) and (column := graph.node_columns.get(name)):
            old = column.at(keys[rows])
            if len(changed := _changed(old, as_held(column, array.take(rows)))):
                yield rows[changed[0]], name, old[changed[0]]


def _changed(old: pa.Array, new: pa.Array) -> Keys:
    """The positions at which a value would give way to another."""
    return np.flatnonzero(valid(old) & valid(new) & differing(old, new))


def _share_none(labels: pa.Array, others: pa.Array) -> Mask:
    """Which rows have labels, none of which is among the row's `others`."""
    result = valid(labels) & differing(labels, others)
    doubtful = np.flatnonzero(result & valid(others))
    if not len(doubtful):
        return result
    both = pa.concat_arrays([labels.take(doubtful), others.take(doubtful)])
    rows = np.array(pc.list_parent_indices(both), np.int64)
    is_own = rows < len(doubtful)
    rows[~is_own] -= len(doubtful)
    pairs = rows << 32 | np.asarray(both.flatten().dictionary_encode().indices)
    result[doubtful[rows[is_own][locate(np.sort(pairs[~is_own]), pairs[is_own]) >= 0]]] = False
    return result


def _unlike(labels: pa.Scalar, node_labels: pa.Scalar) -> str:
    own, held = (", ".join(side.as_py() or ["no label"])[:100] for side in (labels, node_labels))
    return f"belongs to a node with other labels (the node has {held}, and the row has {own})"


def _refusal(
    graph: Snapshot, key: int, row: int, name: str, old: pa.Scalar, reason: str
) -> WouldReplace:
    node = graph.node_set.ids.get(key).as_py()
    return WouldReplace(
        f"Row {row + 1}, with the id {node[:100]!r}, would replace the value {old.as_py()!r:.40} "
        f"of {name!r}, which {reason}. {_KEEP_APART} If they are the same, set the option "
        "overwrite."
    )
