"""A saved model at work. Its parts are restored when first needed, and kept in the cache."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa

from densigraph.algorithms.arrays import NOISE, Longs, Mask, Rows
from densigraph.algorithms.models.predictor import Model, Predictor
from densigraph.algorithms.models.stored import StoredFit, restored_fit
from densigraph.algorithms.neighbours.search import search_bytes
from densigraph.algorithms.workers import Workers
from densigraph.app.models.features import encoded
from densigraph.app.models.ids import places_of
from densigraph.app.models.saving import restored_encoding, saved_properties, stored_part
from densigraph.app.spaces.cache import Cache
from densigraph.app.spaces.config import listed
from densigraph.app.spaces.encoding import Encoding
from densigraph.graph_store.models import SavedModel


class Part(NamedTuple):
    """The fit of one group, or of the whole run."""

    predictor: Predictor
    cluster_ids: Longs
    """The id of each of the predictor's labels; then -1, for noise."""
    encoding: Encoding | None
    nodes: Rows | None
    """Each row's place among the model's nodes. None if it has them all."""
    via: Rows | None
    """The same for its via nodes."""
    hubs: Rows
    """The nodes of its graph whose edges were ignored, ascending."""

    def rows_at(self, places: Longs) -> Rows:
        """The row of each of the model's nodes, or -1."""
        return _among(self.nodes, places)

    def are_hubs(self, nodes: Rows) -> Mask:
        return _among(self.hubs, nodes) >= 0

    def via_nodes_at(self, places: Longs) -> Rows:
        """The node in its graph of each of the model's via nodes, or -1."""
        found = _among(self.via, places)
        return np.where(found < 0, found, found + np.int32(self.predictor.model.data.size))


@dataclass(eq=False)
class Restored:
    """What has been built from a model so far."""

    fitted: Sequence[Model] = ()
    """The parts' models, if they are still at hand."""
    parts: dict[int, Part] = field(default_factory=dict)
    part_of_node: Rows | None = None
    part_of_group: dict[tuple[Any, ...], int] | None = None
    lock: Lock = field(default_factory=Lock)


_IN_MEMORY: WeakValueDictionary[str, Restored] = WeakValueDictionary()
"""By `fitId`, for as long as a cache or a call holds them."""


class LoadedModel:
    """A model, for the length of one call."""

    def __init__(self, saved: SavedModel, restored: Restored) -> None:
        self.saved, self._restored = saved, restored
        self.settings: dict[str, Any] = saved.description["settings"]
        self.node_ids: pa.Array = saved.arrays["nodeIds"]
        self.via_ids: pa.Array = saved.arrays["viaIds"]
        self.part_count = len(saved.description["parts"])
        self.partition_by = listed(self.settings.get("partitionBy"))

    @classmethod
    def of(cls, saved: SavedModel, cache: Cache) -> "LoadedModel":
        key = saved.description["fitId"]
        restored = cache.get(
            ("model", key),
            lambda: _IN_MEMORY.setdefault(key, Restored()),
            lambda _: restored_bytes(saved),
        )
        return cls(saved, restored)

    def places(self, ids: pa.Array) -> Longs:
        """The place of each id among the model's nodes, or -1."""
        return places_of(self.node_ids, ids)

    def parts_of_nodes(self, places: Longs) -> Rows:
        """The part that holds each of the model's nodes."""
        if self.part_count == 1:
            return np.zeros(len(places), np.int32)
        if self._restored.part_of_node is None:
            sizes = [part["arrays"]["nodes"][1][0] for part in self.saved.description["parts"]]
            part_of_node = np.empty(len(self.node_ids), np.int32)
            part_of_node[self.saved.arrays["nodes"]] = np.arange(len(sizes)).repeat(sizes)
            self._restored.part_of_node = part_of_node
        return self._restored.part_of_node[places]

    def part_of_group(self, values: tuple[Any, ...]) -> int:
        """The part that has these values of `partitionBy`, or -1."""
        if self._restored.part_of_group is None:
            columns = [self.saved.arrays[f"group:{name}"].to_pylist() for name in self.partition_by]
            groups = zip(*columns, strict=True)
            self._restored.part_of_group = {group: part for part, group in enumerate(groups)}
        return self._restored.part_of_group.get(values, -1)

    def part(self, index: int, workers: Workers) -> Part:
        restored = self._restored
        while index not in restored.parts:
            workers.checkpoint(0.0)
            if restored.lock.acquire(timeout=0.1):
                try:
                    if index not in restored.parts:
                        restored.parts[index] = self._restore(index, workers)
                finally:
                    restored.lock.release()
        return restored.parts[index]

    def ids_in(self, part: Part, nodes: Sequence[int]) -> pa.Array:
        """The ids of some nodes of a part: rows, or the via nodes that follow them."""
        numbers, size = np.array(nodes, np.int64), part.predictor.model.data.size
        is_via = numbers >= size
        rows, via = numbers[~is_via], numbers[is_via] - size
        ids = [
            self.node_ids.take(rows if part.nodes is None else part.nodes[rows]),
            self.via_ids.take(via if part.via is None else part.via[via]),
        ]
        return pa.concat_arrays(ids).take(np.argsort(np.argsort(is_via, kind="stable")))

    def _restore(self, index: int, workers: Workers) -> Part:
        stored = stored_part(self.saved, index)
        nodes, keys = stored.arrays.get("nodes"), stored.description.get("encoding")
        encoding = restored_encoding(keys) if keys else None
        if self._restored.fitted:
            model = self._restored.fitted[index]
        else:
            model = self._model(stored, encoding, workers.phase("loading the model", 0, 0.9))
        clusters = self.saved.arrays["clusters"]
        cluster_ids = np.full(len(model.clusters.sizes) + 1, NOISE)
        cluster_ids[model.labels] = clusters if nodes is None else clusters[nodes]
        cluster_ids[NOISE] = NOISE
        hubs = stored.arrays.get("hubs", np.empty(0, np.int32))
        return Part(Predictor(model), cluster_ids, encoding, nodes, stored.arrays.get("via"), hubs)

    def _model(self, stored: StoredFit, encoding: Encoding | None, workers: Workers) -> Model:
        if encoding is None:
            return restored_fit(stored, None, workers)
        rows = stored.arrays.get("nodes", np.arange(len(self.node_ids)))
        columns = {one.name: self.saved.arrays[f"property:{one.name}"] for one in encoding.features}
        values = encoding.rescaled(encoded(encoding, columns, rows))
        return restored_fit(stored, encoding.coordinates(values), workers)


def restored_bytes(saved: SavedModel) -> int:
    """An upper bound on what a model takes once all of it is restored and indexed."""
    arrays, dimensions = saved.arrays, saved.description["dimensions"]
    size, edge_count = len(arrays["nodeIds"]), len(arrays.get("edgeSource", ()))
    node_count = size + len(arrays.get("via", arrays["viaIds"]))
    needed = 4096 * len(saved.description["parts"]) + 120 * size
    if "places" in arrays:
        needed += 64 * len(arrays["places"])
    if "spacing" in arrays:
        values = sum(array.nbytes for array in saved_properties(saved).values())
        is_widened = saved.description["settings"].get("transform") or values < size * dimensions
        copy = 8 * size * dimensions if is_widened else values
        return int(needed + copy + search_bytes(size, dimensions, 0))
    if dimensions:
        return int(needed + 72 * size * dimensions)
    settings = saved.description["settings"]
    copies = 1 + bool(settings.get("minShared")) * 2 + (settings.get("metric") == "structural")
    edge_bytes = 48 if "edgeWeight" in arrays or copies > 1 else 24
    return int(needed + copies * (48 * node_count + edge_bytes * edge_count))


def loading_bytes(saved: SavedModel) -> int:
    """What a call must reserve to load the model: nothing if it is in memory."""
    return 0 if saved.description["fitId"] in _IN_MEMORY else restored_bytes(saved)


def _among(ascending: Rows | None, places: Longs | Rows) -> Rows:
    """Where each place is in a list, or -1. None is the list of all places."""
    if ascending is None:
        return places.astype(np.int32)
    if not len(ascending):
        return np.full(len(places), -1, np.int32)
    at = ascending.searchsorted(places.astype(np.int32)).clip(max=len(ascending) - 1)
    return np.where(ascending[at] == places, at, -1).astype(np.int32)
