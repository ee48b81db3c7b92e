"""Each node's edges, so that a step along them costs what it finds."""

from threading import Lock
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from densigraph.app.expressions import elements, values
from densigraph.app.expressions.values import EDGE, Indices
from densigraph.app.gql.patterns import Link
from densigraph.graph_store.members import EdgeSet
from densigraph.graph_store.snapshot import Snapshot

_MAX_INDEXES = 8
_PASSES_BEFORE_INDEX = 4
"""A pass over all edges costs a tenth of indexing them, and any change of them ends the index."""


class Adjacency(NamedTuple):
    """Node i has `edges[offsets[i] : offsets[i + 1]]`, in the order of their insertion."""

    offsets: NDArray[np.int64]
    edges: NDArray[np.uint32]
    far: NDArray[np.int32]
    """The node at each edge's other end."""

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def spans(self, nodes: Indices) -> tuple[Indices, Indices]:
        """Where the edges of each of these nodes start, and how many they are."""
        starts = self.offsets[nodes]
        return starts, self.offsets[1:][nodes] - starts


_building = Lock()
"""One index is built at a time, and only once, however many statements want it."""
_passes: WeakKeyDictionary[EdgeSet, int] = WeakKeyDictionary()


def adjacency_of(snapshot: Snapshot, link: Link, nodes: Indices | None = None) -> Adjacency:
    """The edges with a link's labels that lead its way from `nodes`, if not from all.

    A loop leads either way once.
    """
    edge_set = snapshot.edge_set
    indexes: dict[str, Adjacency] = edge_set.indexes
    name = f"{link.direction} {link.labels.meaning if link.labels else ''}"
    if index := indexes.get(name):
        return index
    is_few = nodes is not None and 16 * len(nodes) < snapshot.node_count
    with _building:
        if is_few and _passes.get(edge_set, 0) < _PASSES_BEFORE_INDEX:
            _passes[edge_set] = _passes.get(edge_set, 0) + 1
            return _built(snapshot, link, nodes)
        if name not in indexes:
            if len(indexes) == _MAX_INDEXES:
                del indexes[next(iter(indexes))]
            indexes[name] = _built(snapshot, link, None)
        return indexes[name]


def _built(snapshot: Snapshot, link: Link, nodes: Indices | None) -> Adjacency:
    sources, targets = snapshot.edge_ends
    fitting = np.ones(len(sources), np.bool_)
    if link.labels:
        fitting = elements.labelled(snapshot, EDGE, link.labels, slice(None))
    wanted = np.zeros(snapshot.node_count, np.bool_)
    if nodes is not None:
        wanted[nodes] = True
    parts = []
    for way, near in (("right", sources), ("left", targets)):
        if link.direction in (way, "any"):
            kept = fitting if nodes is None else fitting & wanted[near]
            if link.direction == "any" and way == "left":
                kept = kept & (sources != targets)
            edges = np.flatnonzero(kept)
            parts.append(near[edges].astype(np.int64) << 32 | edges)
    keys: NDArray[np.int64] = np.concatenate(parts)
    keys.sort()
    ordered, near = keys.astype(np.uint32), (keys >> 32).astype(np.int32)
    offsets = values.offsets_of(np.bincount(near, minlength=snapshot.node_count))
    return Adjacency(offsets, ordered, sources[ordered] ^ targets[ordered] ^ near)
