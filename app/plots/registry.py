"""The picture of each procedure that has one."""

from collections.abc import Callable, Mapping
from typing import Any

from app.modes import Answer, find_procedure, parse_config
from app.plots import clusters, eps, tree
from app.plots.theme import Found, Run, Spec
from app.procedures.record import Config, Procedure

PICTURES: Mapping[str, Callable[[Run, Mapping[str, Any]], Spec]] = {
    "hdbscan": clusters.hdbscan_clusters,
    "dbscan": clusters.dbscan_clusters,
    "subclu": clusters.subclu_clusters,
    "kDistance": eps.k_distance,
    "epsSweep": eps.eps_sweep,
    "condensedTree": tree.condensed_tree,
}

_ROW_KEYS = ("limit", "order", "yield")


def picture_of(
    name: str, config: Mapping[str, Any], execute: Callable[[Procedure[Any], Config], Answer]
) -> Spec:
    """The picture of a procedure's whole result. `execute` runs a procedure in the `run` mode."""

    def run(name: str, config: Mapping[str, Any]) -> Found:
        procedure = find_procedure(name)
        return execute(procedure, parse_config(procedure, "run", config))

    return PICTURES[name](run, {key: config[key] for key in config if key not in _ROW_KEYS})
