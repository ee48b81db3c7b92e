"""The little that differs between procedures when they run on the groups of `partitionBy`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from densigraph.app.procedures.auto import AutoConfig, given_keys
from densigraph.app.procedures.auto_choice import what_to_measure
from densigraph.app.procedures.batches import DBSCAN_BATCHES, HDBSCAN_BATCHES, Batching
from densigraph.app.procedures.eps_sweep import DEFAULT_VALUES, EpsRange, EpsSweepConfig
from densigraph.app.schema.models import Notice
from densigraph.app.schema.validation import validated
from densigraph.app.spaces.config import NodesConfig
from densigraph.app.spaces.groups import Groups
from densigraph.app.spaces.memory import width_of
from densigraph.graph_store.snapshot import Snapshot


def _as_given(config: Any, snapshot: Snapshot) -> tuple[Any, list[Notice]]:
    return config, []


def _row_a_node(config: Any, snapshot: Snapshot, groups: Groups) -> int:
    return int(groups.sizes.sum())


class Grouping(NamedTuple):
    batching: Batching | None = None
    settle: Callable[[Any, Snapshot], tuple[Any, list[Notice]]] = _as_given
    """Completes the config with the choices that are made once for all groups."""
    usual_rows: Callable[[Any, Snapshot, Groups], int] = _row_a_node
    """How many rows to allow for in the estimate."""


def _with_measure(config: AutoConfig, snapshot: Snapshot) -> tuple[AutoConfig, list[Notice]]:
    """All groups are measured by the same properties."""
    chosen, notices = what_to_measure(given_keys(config), snapshot)
    given = config.model_dump(exclude_unset=True, exclude_none=True)
    return validated(type(config), given | chosen), notices


def _sweep_rows(config: EpsSweepConfig, snapshot: Snapshot, groups: Groups) -> int:
    values = config.eps.values() if isinstance(config.eps, EpsRange) else config.eps
    return len(groups.names) * (len(values) if values else DEFAULT_VALUES)


def _row_a_dimension(config: NodesConfig, snapshot: Snapshot, groups: Groups) -> int:
    return int(groups.sizes.sum()) * sum(width_of(snapshot, name) for name in config.coordinates)


GROUPINGS: Mapping[str, Grouping] = {
    "auto": Grouping(settle=_with_measure),
    "hdbscan": Grouping(HDBSCAN_BATCHES),
    "dbscan": Grouping(DBSCAN_BATCHES),
    "epsSweep": Grouping(usual_rows=_sweep_rows),
    "subclu": Grouping(usual_rows=_row_a_dimension),
}
