"""Every procedure, by name."""

from collections.abc import Mapping
from typing import Any

from app.procedures.dbscan import DBSCAN
from app.procedures.hdbscan import HDBSCAN
from app.procedures.record import Procedure

_ALL: tuple[Procedure[Any], ...] = (HDBSCAN, DBSCAN)

PROCEDURES: Mapping[str, Procedure[Any]] = {procedure.name: procedure for procedure in _ALL}
