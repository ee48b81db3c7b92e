"""The `changes` procedure."""

from dataclasses import replace
from typing import Any, Self

import pyarrow as pa
from pydantic import model_validator

from densigraph.app.models.config import fit_keys, saved_model, with_saved_config
from densigraph.app.models.lasting import ChangeCounts, Run, changes_table
from densigraph.app.pipeline.record import Call, Column, Procedure, Result
from densigraph.app.procedures.fitting import ModelConfig, fit_for
from densigraph.app.procedures.per_node import ClusterStats
from densigraph.graph_store.snapshot import Snapshot


class ChangesConfig(ModelConfig):
    model: str | None = None
    """Compare with this saved model. With no other key, its saved config is used again."""
    seed_property: str | None = None
    """Compare with the cluster ids that this integer property holds."""

    @model_validator(mode="after")
    def _has_earlier_ids(self) -> Self:
        if self.model is None and self.seed_property is None:
            raise ValueError("Give model or seedProperty: the clusters to compare a new fit with")
        return self


class ChangesStats(ClusterStats):
    changes: ChangeCounts
    """How many clusters are `same`, `changed`, `new`, `merged`, `split` and `gone`."""


def _refit(config: ChangesConfig, snapshot: Snapshot) -> tuple[Procedure[Any], Any]:
    """The procedure and the config of the refit: the model's, unless the keys are another's."""
    name = None
    if config.model is not None and not config.algorithm and not config.uses_dbscan:
        name = saved_model(snapshot, config.model).description["procedure"]
        if name == "dbscan" and fit_keys(config).keys() & {"minClusterSize", "minSamples"}:
            name = "hdbscan"
    procedure, keys = fit_for(config, name)
    keys = keys.model_copy(update={"model": config.model, "seed_property": config.seed_property})
    return procedure, with_saved_config(procedure.name, keys, snapshot)


def _compute(config: ChangesConfig, call: Call) -> Result:
    procedure, keys = _refit(config, call.snapshot)
    plain = keys.model_copy(update={"model": None, "seed_property": None})
    run = Run(procedure, plain, replace(call, columns=frozenset()))
    saved = None if config.model is None else saved_model(call.snapshot, config.model)
    changes = run.keep_ids(saved, config.seed_property).changes
    found = {name: getattr(run.result.stats, name) for name in ClusterStats.model_fields}
    stats = ChangesStats(**found, changes=ChangeCounts(**changes.counts()))
    notices = [*run.result.notices, *run.config_notices(config.model, saved)]
    return Result(changes_table(changes), stats, notices)


def _memory(config: ChangesConfig, snapshot: Snapshot) -> int:
    procedure, keys = _refit(config, snapshot)
    return procedure.memory(keys, snapshot)


CHANGES = Procedure(
    name="changes",
    summary="Say what a refit would do to each cluster of a saved model, and store nothing.",
    config=ChangesConfig,
    columns=(
        Column("cluster", pa.int64(), "The id that it has, or that it would get."),
        Column(
            "change",
            pa.string(),
            "An id that lasts is `same` or `changed`. A new id is `split` if it took members from "
            "another cluster, and else `new`. An id that ends is `merged` if it gave members to "
            "another, and else `gone`.",
        ),
        Column("size", pa.int64(), "Its nodes after the refit."),
        Column("joined", pa.int64(), "Those that did not have this id before."),
        Column("left", pa.int64(), "The nodes that had this id, and no longer would."),
        Column("related", pa.list_(pa.int64()), "The clusters that it took nodes from or gave to."),
    ),
    stats=ChangesStats,
    compute=_compute,
    memory=_memory,
)
