"""The `epsSweep` procedure."""

from decimal import Decimal
from typing import Annotated, Any, Self

import numpy as np
import pyarrow as pa
from pydantic import Discriminator, Field, Tag, model_validator

from densigraph.algorithms.analysis.knee import knee
from densigraph.algorithms.analysis.sweep import Sweep, sweep, widest_plateau
from densigraph.algorithms.arrays import Floats
from densigraph.algorithms.models.dbscan import min_pts_for
from densigraph.app.pipeline.record import Call, Column, Procedure, Result
from densigraph.app.procedures.dbscan import Eps, MinPts
from densigraph.app.procedures.per_node import NodeStats, node_counts, table_of
from densigraph.app.schema.models import Model, Notice
from densigraph.app.spaces.config import DistanceConfig
from densigraph.app.spaces.memory import shape_of, space_bytes
from densigraph.app.spaces.node_space import node_space_of, reading_share
from densigraph.graph_store.snapshot import Snapshot

_MOST_VALUES = 10_000
DEFAULT_VALUES = 40


class EpsRange(Model):
    """Evenly spaced values, counted in decimal: 0.6 to 2.4 by 0.1 has exactly 19."""

    start: Eps = Field(alias="from")
    """The first value."""
    to: Eps
    """No value is greater."""
    step: Eps
    """The gap between two values."""

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if not 0 <= (self.to - self.start) / self.step < _MOST_VALUES:
            raise ValueError(f"from, to and step must give 1 to {_MOST_VALUES:,} rising values")
        return self

    def values(self) -> list[float]:
        start, to, step = (Decimal(repr(value)) for value in (self.start, self.to, self.step))
        return [float(start + step * place) for place in range(int((to - start) / step) + 1)]


def _form(eps: Any) -> str | None:
    return (
        "list" if isinstance(eps, list) else "range" if isinstance(eps, dict | EpsRange) else None
    )


_EpsValues = Annotated[
    Annotated[list[Eps], Field(min_length=1, max_length=_MOST_VALUES), Tag("list")]
    | Annotated[EpsRange, Tag("range")],
    Discriminator(
        _form,
        custom_error_type="eps_values",
        custom_error_message='Input should be a list, or a range {"from", "to", "step"}',
    ),
]


class EpsSweepConfig(DistanceConfig):
    eps: _EpsValues | None = None
    """The values to try: a list, or `{"from", "to", "step"}`. Unset: 40 values up to twice the
    knee of the k-distance curve."""
    min_pts: MinPts | None = None
    """As for `dbscan`. Unset: 5, or twice the dimensions if there are coordinates and no `eps`."""


class EpsSweepStats(NodeStats):
    min_pts: int
    """The `minPts` used."""
    plateau_from: float | None
    """The first eps of the widest run with one count of clusters and under 90% noise; null
    if no two values make such a run."""
    plateau_to: float | None
    """Its last eps."""
    plateau_cluster_count: int | None
    """Its count of clusters."""


def _compute(config: EpsSweepConfig, call: Call) -> Result:
    nodes = node_space_of(config, call)
    min_pts = min_pts_for(config.min_pts, nodes.data.dimensions, eps_given=config.eps is not None)
    forest = nodes.data.forest(
        min_pts - 1, call.workers.phase("forest", reading_share(config), 0.9), call.cache
    )
    eps = _values(config, forest.core_distance)
    joining = nodes.data.space.joining_distances(
        min_pts - 1, call.workers.phase("borders", 0.9, 1.0)
    )
    counts = sweep(forest, joining, eps)
    size = len(nodes.rows)
    first, last, count = widest_plateau(eps, counts, size, 1) or (None, None, None)
    stats = EpsSweepStats(
        **node_counts(nodes),
        min_pts=min_pts,
        plateau_from=first,
        plateau_to=last,
        plateau_cluster_count=count,
    )
    makers = {
        "eps": lambda: eps,
        "clusterCount": lambda: counts.cluster_count,
        "noiseCount": lambda: counts.noise_count,
        "coreCount": lambda: counts.core_count,
    }
    notices = nodes.notices + (_split_notice(eps, counts, size) if count == 1 else [])
    return Result(table_of(makers, call), stats, notices)


def _values(config: EpsSweepConfig, core_distance: Floats) -> Floats:
    if config.eps is not None:
        return np.unique(config.eps if isinstance(config.eps, list) else config.eps.values())
    greatest = core_distance[np.isfinite(core_distance)].max(initial=0.0)
    step = Decimal(f"{2 * (knee(core_distance) or greatest or 1.0) / DEFAULT_VALUES:.2g}")
    return np.array([float(step * place) for place in range(1, DEFAULT_VALUES + 1)])


def _split_notice(eps: Floats, counts: Sweep, size: int) -> list[Notice]:
    message = "The widest plateau has one cluster, and no plateau here has more."
    if split := widest_plateau(eps, counts, size, 2):
        message = (
            f"The widest plateau has one cluster. The widest with more has {split.cluster_count}, "
            f"for eps {split.first:g} to {split.last:g}."
        )
    return [Notice(code="oneCluster", message=message)]


def _memory(config: EpsSweepConfig, snapshot: Snapshot) -> int:
    shape = shape_of(config, snapshot)
    min_pts = min_pts_for(config.min_pts, shape.dimensions, eps_given=config.eps is not None)
    return space_bytes(config, snapshot, shape, min_pts, forest=True)


EPS_SWEEP = Procedure(
    name="epsSweep",
    summary="Count DBSCAN's clusters and noise at many values of eps, in one run.",
    config=EpsSweepConfig,
    columns=(
        Column("eps", pa.float64(), "The radius, in rising order."),
        Column("clusterCount", pa.int64(), "The clusters that `dbscan` finds with it."),
        Column("noiseCount", pa.int64(), "The nodes that it leaves as noise."),
        Column("coreCount", pa.int64(), "The nodes that are cores.", default=False),
    ),
    stats=EpsSweepStats,
    compute=_compute,
    memory=_memory,
)
