"""Every procedure, by name."""

from collections.abc import Mapping
from typing import Any

from app.procedures.cluster_summary import CLUSTER_SUMMARY
from app.procedures.condensed_tree import CONDENSED_TREE
from app.procedures.dbscan import DBSCAN
from app.procedures.eps_sweep import EPS_SWEEP
from app.procedures.evaluate import EVALUATE
from app.procedures.hdbscan import HDBSCAN
from app.procedures.k_distance import K_DISTANCE
from app.procedures.layout import LAYOUT
from app.procedures.mst import MST
from app.procedures.predict import PREDICT
from app.procedures.record import Procedure
from app.procedures.subclu import SUBCLU

_ALL: tuple[Procedure[Any], ...] = (
    HDBSCAN,
    DBSCAN,
    SUBCLU,
    MST,
    CONDENSED_TREE,
    K_DISTANCE,
    EPS_SWEEP,
    CLUSTER_SUMMARY,
    EVALUATE,
    PREDICT,
    LAYOUT,
)

PROCEDURES: Mapping[str, Procedure[Any]] = {procedure.name: procedure for procedure in _ALL}
