"""Each node's edges, so that a step along them costs what it finds."""

from threading import Lock
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from densigraph.app.expressions import values
from densigraph.app.expressions.values import Indices
from densigraph.graph_store.members import EdgeSet
from densigraph.graph_store.snapshot import Snapshot

OPPOSITE = {"right": "left", "left": "right", "any": "any"}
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


def adjacency_of(snapshot: Snapshot, direction: str, nodes: Indices | None = None) -> Adjacency:
    """The edges that lead that way from `nodes`, if not from all. A loop leads any way once."""
    edge_set = snapshot.edge_set
    indexes: dict[str, Adjacency] = edge_set.indexes
    if direction not in indexes:
        is_few = nodes is not None and 16 * len(nodes) < snapshot.node_count
        if is_few and _passes.get(edge_set, 0) < _PASSES_BEFORE_INDEX:
            _passes[edge_set] = _passes.get(edge_set, 0) + 1
            return _built(snapshot, direction, nodes)
        with _building:
            if direction not in indexes:
                indexes[direction] = _built(snapshot, direction, None)
    return indexes[direction]


def _built(snapshot: Snapshot, direction: str, nodes: Indices | None) -> Adjacency:
    sources, targets = snapshot.edge_ends
    wanted = np.full(snapshot.node_count, nodes is None)
    if nodes is not None:
        wanted[nodes] = True
    parts = []
    for way, near in (("right", sources), ("left", targets)):
        if direction in (way, "any"):
            kept = np.ones(len(near), np.bool_) if nodes is None else wanted[near]
            if direction == "any" and way == "left":
                kept &= sources != targets
            edges = np.flatnonzero(kept)
            parts.append(near[edges].astype(np.int64) << 32 | edges)
    keys: NDArray[np.int64] = np.concatenate(parts)
    keys.sort()
    ordered, near = keys.astype(np.uint32), (keys >> 32).astype(np.int32)
    offsets = values.offsets_of(np.bincount(near, minlength=snapshot.node_count))
    return Adjacency(offsets, ordered, sources[ordered] ^ targets[ordered] ^ near)
