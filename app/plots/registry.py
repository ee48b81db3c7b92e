"""The picture of each procedure that has one."""

from collections.abc import Callable, Mapping
from typing import Any

from densigraph.app.pipeline.modes import Answer, parse_config
from densigraph.app.pipeline.record import Procedure
from densigraph.app.plots import clusters, eps, tree
from densigraph.app.plots.theme import Found, Run, Spec
from densigraph.app.procedures.registry import find_procedure
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Config

PICTURES: Mapping[str, Callable[[Run, Mapping[str, Any]], Spec]] = {
    "auto": clusters.auto_clusters,
    "hdbscan": clusters.hdbscan_clusters,
    "dbscan": clusters.dbscan_clusters,
    "subclu": clusters.subclu_clusters,
    "kDistance": eps.k_distance,
    "epsSweep": eps.eps_sweep,
    "condensedTree": tree.condensed_tree,
}

_OF_ONE_GROUP = ("subclu", "kDistance", "epsSweep", "condensedTree")
_ROW_KEYS = ("limit", "order", "yield")


def picture_of(
    name: str, config: Mapping[str, Any], execute: Callable[[Procedure[Any], Config], Answer]
) -> Spec:
    """The picture of a procedure's whole result. `execute` runs a procedure in the `run` mode."""

    def run(name: str, config: Mapping[str, Any]) -> Found:
        procedure = find_procedure(name)
        return execute(procedure, parse_config(procedure, "run", config))

    if config.get("partitionBy") and name in _OF_ONE_GROUP:
        message = "This picture shows one group. Choose it with where, in place of partitionBy."
        raise Refusal(message, field="partitionBy")
    return PICTURES[name](run, {key: config[key] for key in config if key not in _ROW_KEYS})
