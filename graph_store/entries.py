"""A snapshot as the entries that the file holds, and back.

An entry is a column, a model, or the name of a property whose origin is unrecorded. It is stored
as a series of byte streams: one for each layer of a column, or for each part of a model.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from densigraph.graph_store.batch import FROM, ID, LABEL, LABELS, TO
from densigraph.graph_store.column import Column
from densigraph.graph_store.encoding import Stream, decode, decode_model, encode, encode_model
from densigraph.graph_store.members import EdgeSet, NodeSet
from densigraph.graph_store.models import SavedModel
from densigraph.graph_store.origins import Origins
from densigraph.graph_store.snapshot import Snapshot

NODE, EDGE, ORIGIN, UNRECORDED, MODEL = "node", "edge", "origin", "unrecorded", "model"

Place = tuple[str, str]
"""An entry's owner, which is one of the five above, and its name."""

Entry = Column | SavedModel

_NO_LAYERS = Column()


def entries_of(graph: Snapshot) -> dict[Place, Entry]:
    """All that is stored of a graph, in order."""
    edges = graph.edge_set
    of_edges = {FROM: edges.sources, TO: edges.targets, LABEL: graph.edge_labels}
    owners = {
        NODE: {ID: edges.nodes.ids, LABELS: graph.node_labels, **graph.node_columns},
        EDGE: {**of_edges, **graph.edge_columns},
        ORIGIN: graph.origins.marks,
    }
    entries: dict[Place, Entry] = {
        (owner, name): column
        for owner, columns in owners.items()
        for name, column in columns.items()
        if column.layers
    }
    entries |= {(UNRECORDED, name): _NO_LAYERS for name in sorted(graph.unrecorded)}
    return entries | {(MODEL, name): model for name, model in graph.models.items()}


class Difference(NamedTuple):
    """What a commit changes."""

    places: list[Place]
    """Those of all the entries after it, in order."""
    changed: dict[Place, tuple[Entry | None, Entry | None]]
    """The old and the new entry, wherever they are not the same."""


def difference(before: Snapshot, after: Snapshot) -> Difference:
    """The entries that two snapshots do not share."""
    old, new = entries_of(before), entries_of(after)
    changed: dict[Place, tuple[Entry | None, Entry | None]] = {}
    for place, entry in new.items():
        if (earlier := old.pop(place, None)) is not entry:
            changed[place] = earlier, entry
    return Difference(list(new), {place: (entry, None) for place, entry in old.items()} | changed)


def new_streams(old: Entry | None, new: Entry | None) -> tuple[int, Iterator[Stream]]:
    """How many of the streams of `old` stay as they are, and those of `new` that follow them."""
    if isinstance(new, SavedModel):
        return 0, encode_model(new)
    stored, layers = (side.layers if isinstance(side, Column) else () for side in (old, new))
    shared = 0
    while shared < min(len(stored), len(layers)) and stored[shared] is layers[shared]:
        shared += 1
    return shared, map(encode, layers[shared:])


def snapshot_of(
    streams: dict[Place, Sequence[pa.Buffer]], next_keys: tuple[int, int], lineage: object
) -> Snapshot:
    """The graph that has these entries. Each is taken out of `streams`, to free it early."""
    key_range = cache(np.arange)
    columns: Mapping[str, dict[str, Column]] = {NODE: {}, EDGE: {}, ORIGIN: {}, UNRECORDED: {}}
    models = {}
    for owner, name in list(streams):
        parts = streams.pop((owner, name))
        if owner == MODEL:
            models[name] = decode_model(parts)
        else:
            columns[owner][name] = Column([decode(part, key_range) for part in parts])
    of_nodes, of_edges = columns[NODE], columns[EDGE]
    ids, node_labels = (of_nodes.pop(name, Column()) for name in (ID, LABELS))
    sources, targets, edge_labels = (of_edges.pop(name, Column()) for name in (FROM, TO, LABEL))
    edges = EdgeSet(NodeSet(ids, len(ids.flat()), next_keys[0]), sources, targets, next_keys[1])
    origins = Origins(columns[ORIGIN], frozenset(columns[UNRECORDED]))
    return Snapshot(edges, node_labels, edge_labels, of_nodes, of_edges, lineage, origins, models)
