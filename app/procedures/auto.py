"""The `auto` procedure: HDBSCAN, with all that the caller left out chosen from the data."""

from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from densigraph.app.pipeline.record import Call, Procedure, Result
from densigraph.app.procedures.auto_choice import chosen_keys, outline_keys
from densigraph.app.procedures.hdbscan import HDBSCAN, HdbscanConfig, HdbscanStats, MinSamples, Size
from densigraph.app.schema.models import Config, Notice
from densigraph.app.schema.validation import validated
from densigraph.app.spaces.config import EmbedConfig
from densigraph.graph_store.snapshot import Snapshot


class AutoConfig(HdbscanConfig):
    """The keys of `hdbscan`. Any that are given stand, and the rest are chosen."""

    min_cluster_size: Size | Literal["auto"] = "auto"
    """The fewest nodes in a cluster. `auto` is the best of `levels`."""
    min_samples: MinSamples | None = None  # type: ignore[assignment]
    """As for `hdbscan`. Unset: 5, or less among very few nodes."""
    embed: bool | EmbedConfig | None = None  # type: ignore[assignment]
    """As for `hdbscan`. Unset: true for a graph, and for more than three coordinates unless
    their clusters are plain without it."""
    border_ratio: float | None = Field(None, ge=0)  # type: ignore[assignment]
    """As for `hdbscan`. Unset: chosen along with `embed`."""

    @model_validator(mode="after")
    def _one_distance(self) -> Self:
        """The distance is checked once it has been completed."""
        return self


class AutoStats(HdbscanStats):
    config: dict[str, Any]
    """A config with which `hdbscan` gives the same result."""


def completed(config: AutoConfig, call: Call) -> tuple[HdbscanConfig, list[Notice]]:
    """The config of `hdbscan` that `auto` runs, and what to tell the caller of its choices."""
    keys, notices = chosen_keys(given_keys(config), call.snapshot, call.workers.alone())
    return validated(HdbscanConfig, keys), notices


def given_keys(config: HdbscanConfig) -> dict[str, Any]:
    """What the config says about the clustering, as the caller would write it."""
    own = HdbscanConfig.model_fields.keys() - Config.model_fields.keys()
    return config.model_dump(include=own, exclude_unset=True, exclude_none=True)


def _compute(config: AutoConfig, call: Call) -> Result:
    chosen, notices = completed(config, call)
    result = HDBSCAN.compute(chosen, call)
    found = result.stats.model_dump(by_alias=False)
    repeating = given_keys(chosen) | {"minClusterSize": found["min_cluster_size"]}
    stats = AutoStats(**found, config=repeating)
    return replace(result, stats=stats, notices=notices + result.notices)


def _memory(config: AutoConfig, snapshot: Snapshot) -> int:
    keys, _ = outline_keys(given_keys(config), snapshot)
    return HDBSCAN.memory(validated(HdbscanConfig, keys), snapshot)


AUTO = Procedure(
    name="auto",
    summary="Find good clusters with no tuning: HDBSCAN, with its settings chosen from the data.",
    config=AutoConfig,
    columns=HDBSCAN.columns,
    stats=AutoStats,
    compute=_compute,
    memory=_memory,
    writable=HDBSCAN.writable,
)
