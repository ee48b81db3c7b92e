"""Which nodes and edges exist, and the dense rows that they take.

Snapshots share these objects, and so all that they have worked out, until a node or an edge is
added or deleted.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from densigraph.graph_store.column import Column, Keys, Mask, Rows, locate
from densigraph.graph_store.ids import id_order


@dataclass(frozen=True, eq=False)
class NodeSet:
    """A node exists while its key has an id."""

    ids: Column = field(default_factory=Column)
    count: int = 0
    next_key: int = 0

    @cached_property
    def keys(self) -> Keys:
        """Each row's key."""
        if self.count == self.next_key and len(self.ids.layers) != 1:
            return np.arange(self.count)
        return self.ids.flat().keys

    @cached_property
    def dense_ids(self) -> pa.Array:
        return self.ids.dense(self.keys).cast(pa.string())

    @cached_property
    def order(self) -> Rows:
        """The rows by id. The first layer keeps its own order, so only later ids are sorted."""
        if not self.ids.layers:
            return np.empty(0, np.int32)
        first = self.ids.layers[0]
        if len(self.ids.layers) == 1:
            return first.index.order
        later = np.arange(self.keys.searchsorted(first.keys[-1], "right"), self.count)
        later = later[id_order(self.dense_ids.take(later))]
        places = first.index.places(self.dense_ids.take(later))
        order = np.insert(self.rows(first.keys)[first.index.order], places, later)
        return order[order >= 0]

    def exist(self, keys: Keys) -> Mask:
        if self.count == self.next_key:
            return keys < self.count
        return self.ids.has(keys)

    def rows(self, keys: Keys) -> Rows:
        """Each key's row, or -1."""
        return (keys if self.count == self.next_key else locate(self.keys, keys)).astype(np.int32)

    def find_one(self, node_id: str) -> int:
        """One id's key, or -1."""
        wanted, layers = node_id.encode(errors="surrogatepass"), self.ids.layers
        for level in reversed(range(len(layers))):
            if (at := layers[level].index.find_one(wanted)) >= 0:
                key = int(layers[level].keys[at])
                # A key's id never changes, so a later layer has the key only to delete it.
                return -1 if any(layer.has_key(key) for layer in layers[level + 1 :]) else key
        return -1

    def find(self, ids: pa.Array) -> Keys:
        """Each id's key, or -1."""
        keys = np.full(len(ids), -1)
        for layer in self.ids.layers:
            # An id that came back has a later key, and so stands in a later layer.
            at = layer.index.find(ids)
            found = at >= 0
            keys[found] = layer.keys[at[found]]
        if self.count < self.next_key and (found := keys >= 0).any():
            keys[found] = np.where(self.exist(keys[found]), keys[found], -1)
        return keys


@dataclass(frozen=True, eq=False)
class EdgeSet:
    """An edge exists while its key has two ends, and both exist.

    So deleting a node deletes its edges without having to find them.
    """

    nodes: NodeSet = field(default_factory=NodeSet)
    sources: Column = field(default_factory=Column)
    targets: Column = field(default_factory=Column)
    next_key: int = 0

    @cached_property
    def indexes(self) -> dict[str, Any]:
        """What readers have built to find the edges of a node, by name. Each has `nbytes`."""
        return {}

    @cached_property
    def _dense(self) -> tuple[Keys, Rows, Rows]:
        sources = self.sources.flat()
        source = self.nodes.rows(_node_keys(sources.values))
        target = self.nodes.rows(_node_keys(self.targets.at(sources.keys)))
        kept = (source >= 0) & (target >= 0)
        if kept.all():
            return sources.keys, source, target
        return sources.keys[kept], source[kept], target[kept]

    @property
    def keys(self) -> Keys:
        """Each row's key."""
        return self._dense[0]

    @property
    def ends(self) -> tuple[Rows, Rows]:
        return self._dense[1:]

    def exist(self, keys: Keys) -> Mask:
        ends = np.append(_node_keys(self.sources.at(keys)), _node_keys(self.targets.at(keys)))
        return np.asarray(((ends >= 0) & self.nodes.exist(ends)).reshape(2, -1).all(axis=0))


def _node_keys(ends: pa.Array) -> Keys:
    ends = ends.cast(pa.int64())
    return np.asarray(ends.fill_null(-1) if ends.null_count else ends)
