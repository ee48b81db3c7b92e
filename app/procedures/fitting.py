"""The procedures whose fits can be saved, and the model that another procedure answers from."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from densigraph.app.models.config import check_agreement, fit_keys, saved_model
from densigraph.app.models.lasting import Run, saving_bytes, with_models
from densigraph.app.models.loaded import LoadedModel, Restored, loading_bytes, restored_bytes
from densigraph.app.models.saving import with_ids
from densigraph.app.pipeline.record import Call, Procedure
from densigraph.app.procedures.auto import AUTO
from densigraph.app.procedures.clustering import ClusteringConfig
from densigraph.app.procedures.dbscan import DBSCAN
from densigraph.app.procedures.grouped import with_groups
from densigraph.app.procedures.hdbscan import HDBSCAN
from densigraph.app.schema.models import Notice
from densigraph.app.schema.validation import keys_of, validated
from densigraph.app.spaces.subgraph import reads_clock, subgraph_state
from densigraph.graph_store.snapshot import Snapshot

_GROUPED = {procedure.name: with_groups(procedure) for procedure in (AUTO, HDBSCAN, DBSCAN)}
FITTING: Mapping[str, Procedure[Any]] = {name: with_models(of) for name, of in _GROUPED.items()}


class ModelConfig(ClusteringConfig):
    """A saved model, or the config of a clustering to fit now."""

    model: str | None = None
    """Answer from this saved model, whatever has happened to the graph since."""

    @model_validator(mode="after")
    def _one_distance(self) -> Self:
        """Beside a model, keys are compared with its own instead."""
        return self if self.model is not None else super()._one_distance()  # type: ignore[operator]

    @property
    def own_fields(self) -> set[str]:
        """The fields that a procedure has added to those of the clustering."""
        return type(self).model_fields.keys() - ClusteringConfig.model_fields.keys()


def model_for(config: ModelConfig, call: Call, *free: str) -> tuple[LoadedModel, list[Notice]]:
    """The config's saved model, or one fitted now. Only `free` fields may differ from its own."""
    if config.model is not None:
        saved = saved_model(call.snapshot, config.model)
        check_agreement(config.model, saved, config, *config.own_fields, *free)
        return LoadedModel.of(saved, call.cache), []
    procedure, fit_config = _unsaved_fit(config)

    def fit() -> tuple[LoadedModel, list[Notice]]:
        run = Run(procedure, fit_config, replace(call, columns=frozenset()))
        stats = run.result.stats.model_dump()
        saved = with_ids(run.model(), run.labels.astype(np.int64), None, stats=stats)
        return LoadedModel(saved, Restored([fit.model for fit in run.fits])), run.result.notices

    if reads_clock(fit_config):  # it would never be asked for again
        return fit()
    key = "unsaved model", subgraph_state(fit_config, call.snapshot), procedure.name
    return call.cache.get(
        (*key, fit_config.model_dump_json()),
        fit,
        lambda made: made[0].saved.nbytes + restored_bytes(made[0].saved),
    )


def model_bytes(config: ModelConfig, snapshot: Snapshot) -> int:
    """What `model_for` takes."""
    if config.model is not None:
        return loading_bytes(saved_model(snapshot, config.model))
    procedure, fit_config = _unsaved_fit(config)
    return procedure.memory(fit_config, snapshot) + saving_bytes(procedure, fit_config, snapshot)


def _unsaved_fit(config: ModelConfig) -> tuple[Procedure[Any], Any]:
    """A partitioned run keeps its groups' fits only for a model, so this gets a nameless one."""
    procedure, keys = fit_for(config)
    return _GROUPED[procedure.name], keys.model_copy(update={"model": ""})


def fit_for(config: ModelConfig, name: str | None = None) -> tuple[Procedure[Any], Any]:
    """The procedure that the config's keys are for, unless it is named; and those keys."""
    procedure = FITTING[name or ("dbscan" if config.uses_dbscan else "hdbscan")]
    keys, known = fit_keys(config, *config.own_fields), keys_of(procedure.config)
    return procedure, validated(procedure.config, {key: keys[key] for key in keys if key in known})
