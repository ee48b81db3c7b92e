"""The estimators. They turn scikit-learn's conventions into calls of `algorithms.models`."""

from densigraph.estimators.auto import AutoHDBSCAN
from densigraph.estimators.dbscan import DBSCAN
from densigraph.estimators.grouped import Grouped
from densigraph.estimators.hdbscan import HDBSCAN
from densigraph.estimators.subclu import SUBCLU

__all__ = ["DBSCAN", "HDBSCAN", "SUBCLU", "AutoHDBSCAN", "Grouped"]
