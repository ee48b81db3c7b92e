"""How large a config's space will be, found without building it."""

from contextvars import ContextVar
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.algorithms.graphs import memory as graph_memory
from densigraph.algorithms.machine import usable_cores
from densigraph.algorithms.points import memory as point_memory
from densigraph.app.spaces.config import DistanceConfig, NodesConfig
from densigraph.app.spaces.features import MAX_CATEGORIES
from densigraph.app.spaces.names import node_values
from densigraph.app.spaces.subgraph import chosen_count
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
    size = chosen_count(config, snapshot)
    return Shape(size, sum(width_of(snapshot, name) for name in config.coordinates))


def width_of(snapshot: Snapshot, name: str) -> int:
    """How many coordinates a property gives, at most."""
    kind = snapshot.node_types.get(name, pa.null())
    if kind == pa.string():
        categories: int = pc.count_distinct(node_values(snapshot, name, name)).as_py()
        return 2 * (categories + 1) if categories <= MAX_CATEGORIES else 1  # or it is refused
    if not pa.types.is_list(kind):
        return 2 if pa.types.is_timestamp(kind) else 1  # beside a time, a place has three
    return int(pc.max(pc.list_value_length(node_values(snapshot, name, name))).as_py() or 1)


def index_bytes(shape: Shape, min_samples: int, *, forest: bool) -> int:
    """The peak of one question about points, beside the points themselves."""
    return point_memory.peak_bytes(*shape, min_samples, forest=forest) + _SMALL_THINGS


def space_bytes(
    config: DistanceConfig, snapshot: Snapshot, shape: Shape, min_samples: int, *, forest: bool
) -> int:
    """The peak of reading the space and asking it one question, which may be for its `forest`."""
    min_samples = min(min_samples, shape.size)
    if shape.dimensions:
        on_sphere = config.point_metric in ("cosine", "haversine")  # then kept both ways
        reading = 8 * shape.size * ((shape.dimensions + 1) * (1 + on_sphere))
        return reading + index_bytes(shape, min_samples, forest=forest)
    nodes, edges = snapshot.node_count, snapshot.edge_count
    weighted = config.weight is not None or config.metric == "structural"
    reading = 8 * nodes + (16 if weighted else 8) * edges
    return reading + graph_memory.peak_bytes(
        nodes, edges, min_samples, weighted, via=bool(config.via), forest=forest
    )
