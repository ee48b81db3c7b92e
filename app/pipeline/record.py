"""What a procedure is. Routes, OpenAPI, GQL, the CLI and the docs all read these records."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import pyarrow as pa

from densigraph.algorithms.arrays import Longs, Rows
from densigraph.algorithms.models import predictor
from densigraph.app.schema.models import Config, Model, Notice
from densigraph.app.spaces.config import DistanceConfig
from densigraph.app.spaces.context import Context
from densigraph.app.spaces.node_space import NodeSpace
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction


@dataclass(frozen=True)
class Column:
    """A column of a procedure's rows."""

    name: str
    type: pa.DataType
    description: str
    default: bool = True
    """False for a column that is computed only where `yield` or a write names it."""
    other_type: pa.DataType | None = None
    """The type that it has instead under some configs."""


@dataclass(frozen=True)
class Call(Context):
    """What a procedure computes on."""

    columns: frozenset[str]
    """The columns that the mode will read: none, for `stats`."""


@dataclass(frozen=True)
class Renumbered:
    """The ids under which a write stores a run's clusters, and what to tell the caller of them."""

    ids: Longs
    """The id of cluster 0, 1, 2 and so on. With none, each cluster's number is its id."""
    stats: Mapping[str, Any]
    notices: list[Notice]


@dataclass(frozen=True)
class NodeValues:
    """What a write stores: for each column, one value for each of the snapshot's `rows`."""

    rows: Rows
    columns: Mapping[str, pa.Array]
    cleared: Rows
    """The nodes that the run chose but skipped. They lose what an earlier write gave them."""
    renumber: Callable[[Transaction, Longs], Renumbered] | None = None
    """Chooses the clusters' ids inside the write's transaction, where it may save a model too.

    It is given the ids, ascending, that nodes outside the run hold in the clusters' property.
    Without it, a write takes the smallest ids that are not among those.
    """


@dataclass(frozen=True)
class Fit:
    """A clustering of some nodes, from which a model can be saved."""

    nodes: NodeSpace
    model: predictor.Model
    config: DistanceConfig
    """With all that `auto` chose."""


@dataclass(frozen=True)
class Result:
    """What a mode renders or stores."""

    table: pa.Table
    """At least the columns that the call asked for."""
    stats: Model
    notices: list[Notice] = field(default_factory=list)
    node_values: Callable[[], NodeValues] | None = None
    fits: Callable[[], Sequence[Fit]] | None = None
    """One, or with `partitionBy` one for each group."""


ConfigT = TypeVar("ConfigT", bound=Config)


@dataclass(frozen=True, eq=False)
class Procedure(Generic[ConfigT]):
    """One algorithm as the service offers it."""

    name: str
    summary: str
    config: type[ConfigT]
    columns: tuple[Column, ...]
    stats: type[Model]
    """Its summary, to which the modes add `computeTimeMs` and `notices`."""
    compute: Callable[[ConfigT, Call], Result]
    memory: Callable[[ConfigT, Snapshot], int]
    """An upper bound, in bytes, on what `compute` needs at its peak."""
    writable: tuple[str, ...] = ()
    """The columns that `write` can store, the default one first. With none it has no `write`."""
    complete: Callable[[ConfigT, Snapshot], ConfigT] | None = None
    """Adds to a config what it leaves to a saved model. The runner calls this first."""
