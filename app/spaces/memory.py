"""How large a config's space will be, found without building it."""

from contextvars import ContextVar
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.algorithms.embedding.placement import placement_bytes
from densigraph.algorithms.embedding.vectors import embedding_bytes
from densigraph.algorithms.graphs import memory as graph_memory
from densigraph.algorithms.machine import usable_cores
from densigraph.algorithms.points import memory as point_memory
from densigraph.algorithms.weights import usual_count
from densigraph.app.spaces.config import DistanceConfig, NodesConfig
from densigraph.app.spaces.features import MAX_CATEGORIES
from densigraph.app.spaces.names import as_floats, node_values
from densigraph.app.spaces.subgraph import chosen_count, chosen_rows
from densigraph.graph_store.snapshot import Snapshot

_SMALL_THINGS = 1 << 18

_CORES = usable_cores()
THREADS = ContextVar("threads", default=_CORES)
"""How many chunks an estimate expects to run at once."""


class Shape(NamedTuple):
    size: int
    """At least the number of nodes that will be clustered."""
    dimensions: int
    """0 under a graph distance."""


def shape_of(config: NodesConfig, snapshot: Snapshot) -> Shape:
    named = zip(config.coordinates, config.coordinate_keys, strict=True)
    dimensions = sum(width_of(snapshot, name, is_time=key == "time") for name, key in named)
    return Shape(chosen_count(config, snapshot), dimensions)


def width_of(snapshot: Snapshot, name: str, *, is_time: bool = False) -> int:
    """How many coordinates a property gives, at most."""
    kind = snapshot.node_types.get(name, pa.null())
    if kind == pa.string() and is_time:
        return 2
    if kind == pa.string():
        categories: int = pc.count_distinct(node_values(snapshot, name, name)).as_py()
        return 2 * (categories + 1) if categories <= MAX_CATEGORIES else 1  # or it is refused
    if not pa.types.is_list(kind):
        return 2 if pa.types.is_timestamp(kind) else 1  # beside a time, a place has three
    return int(pc.max(pc.list_value_length(node_values(snapshot, name, name))).as_py() or 1)


def index_bytes(shape: Shape, min_samples: int, *, forest: bool, weighs: bool = False) -> int:
    """The peak of one question about points, beside the points themselves."""
    peak = point_memory.peak_bytes(*shape, min_samples, forest=forest, node_weights=weighs)
    return peak + _SMALL_THINGS


def neighbour_count(config: NodesConfig, snapshot: Snapshot, min_samples: int) -> int:
    """How many nodes it usually takes to make up `min_samples`."""
    if config.node_weight is None:
        return min_samples
    values = node_values(snapshot, config.node_weight, "nodeWeight")
    weights = as_floats(values, config.node_weight, "nodeWeight")[chosen_rows(config, snapshot)]
    return usual_count(weights[weights >= 0], min_samples + 1)


def spare_bytes(config: DistanceConfig, snapshot: Snapshot) -> int:
    """What a graph may take for links and lists whose number depends on more than its size."""
    if not config.via or not (config.min_shared or config.node_weight):
        return 0
    all_pairs = 128 * snapshot.node_count**2
    return _SMALL_THINGS + min(all_pairs, (48 << 20) + 150 * snapshot.edge_count)


def space_bytes(
    config: DistanceConfig, snapshot: Snapshot, shape: Shape, min_samples: int, *, forest: bool
) -> int:
    """The peak of reading the space and asking it one question, which may be for its `forest`."""
    min_samples = min(neighbour_count(config, snapshot, min_samples), shape.size)
    weighs, embedding = config.node_weight is not None, config.embedding
    nodes, edges = snapshot.node_count, snapshot.edge_count
    weighted = config.weight is not None or config.metric == "structural"
    if shape.dimensions:
        on_sphere = config.point_metric in ("cosine", "haversine")  # then kept both ways
        reading = 8 * shape.size * ((shape.dimensions + 1) * (1 + on_sphere))
    else:
        reading = 8 * nodes + (16 if weighted else 8) * edges + spare_bytes(config, snapshot)
    if embedding:
        placed = Shape(shape.size, embedding.dimensions)
        asking = index_bytes(placed, min_samples, forest=forest, weighs=weighs)
        if not shape.dimensions:
            return reading + max(placement_bytes(nodes, edges, embedding.dimensions), asking)
        return _vector_bytes(config, snapshot, shape) + max(
            embedding_bytes(*shape, embedding), asking
        )
    if shape.dimensions:
        return reading + index_bytes(shape, min_samples, forest=forest, weighs=weighs)
    return reading + graph_memory.peak_bytes(
        nodes,
        edges,
        min_samples,
        weighted,
        via=bool(config.via),
        forest=forest,
        node_weights=weighs,
        min_shared=bool(config.min_shared),
    )


def _vector_bytes(config: DistanceConfig, snapshot: Snapshot, shape: Shape) -> int:
    """The copy of the coordinates that is embedded. One narrow vector stays narrow."""
    name = config.coordinates[0]
    is_as_stored = not config.transforms and config.missing == "skip"
    if len(config.coordinates) > 1 or not is_as_stored:
        return 24 * shape.size * shape.dimensions  # the columns, the whole, and its rescaling
    kind = getattr(node_values(snapshot, name, "nodeProperty").type, "value_type", None)
    return (4 if kind in (pa.float32(), pa.int8()) else 8) * shape.size * shape.dimensions
