"""Every procedure, by name."""

from collections.abc import Mapping
from typing import Any

from densigraph.app.pipeline.record import Procedure
from densigraph.app.procedures.changes import CHANGES
from densigraph.app.procedures.cluster_summary import CLUSTER_SUMMARY
from densigraph.app.procedures.condensed_tree import CONDENSED_TREE
from densigraph.app.procedures.eps_sweep import EPS_SWEEP
from densigraph.app.procedures.evaluate import EVALUATE
from densigraph.app.procedures.explain import EXPLAIN
from densigraph.app.procedures.fitting import FITTING
from densigraph.app.procedures.grouped import with_groups
from densigraph.app.procedures.k_distance import K_DISTANCE
from densigraph.app.procedures.layout import LAYOUT
from densigraph.app.procedures.levels import LEVELS
from densigraph.app.procedures.mst import MST
from densigraph.app.procedures.outline import OUTLINE
from densigraph.app.procedures.predict import PREDICT
from densigraph.app.procedures.subclu import SUBCLU
from densigraph.app.schema.errors import NotFound
from densigraph.app.schema.validation import unknown

_ALL: tuple[Procedure[Any], ...] = (
    *FITTING.values(),
    with_groups(SUBCLU),
    with_groups(LEVELS),
    with_groups(MST),
    with_groups(CONDENSED_TREE),
    with_groups(K_DISTANCE),
    with_groups(EPS_SWEEP),
    with_groups(CLUSTER_SUMMARY),
    with_groups(EVALUATE),
    PREDICT,
    EXPLAIN,
    CHANGES,
    with_groups(OUTLINE),
    with_groups(LAYOUT),
)

PROCEDURES: Mapping[str, Procedure[Any]] = {procedure.name: procedure for procedure in _ALL}


def find_procedure(name: str) -> Procedure[Any]:
    """The procedure of that name, or a refusal with the nearest one."""
    if name not in PROCEDURES:
        raise NotFound(unknown("procedure", name, PROCEDURES))
    return PROCEDURES[name]
