"""Exact, fast density clustering, as scikit-learn estimators.

>>> from densigraph import HDBSCAN
>>> HDBSCAN(min_cluster_size=3).fit_predict([[0], [1], [2], [20], [21], [22], [23]]).tolist()
[1, 1, 1, 0, 0, 0, 0]
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from densigraph.estimators import DBSCAN, HDBSCAN, SUBCLU, AutoHDBSCAN, Grouped

__all__ = ["DBSCAN", "HDBSCAN", "SUBCLU", "AutoHDBSCAN", "Grouped"]


def __getattr__(name: str) -> object:
    """Load the estimators on first use, so that the commands need not wait for scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("densigraph.estimators"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
