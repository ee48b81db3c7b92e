"""DBSCAN with weights on the rows, beside scikit-learn's."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn import cluster

from benchmarks import shapes
from benchmarks.harness import THREADS, Cell
from densigraph import DBSCAN
from densigraph.algorithms.arrays import Floats
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.workers import Workers

MIN_WEIGHT = 10**6

Towns = tuple[Floats, Floats, float]


def _towns() -> Towns:
    """Places, their populations, and an eps that makes 70% of them cores."""
    places = shapes.blobs(100_000, 2)
    people = shapes.generator(6).lognormal(8, 2, len(places)).round()
    core = PointSpace(places, weights=people).core_distances(MIN_WEIGHT - 1, Workers())
    return places, people, float(np.quantile(core, 0.7)) * 1.0001


def _fit(estimator: type[Any], towns: Towns) -> Any:
    places, people, eps = towns
    return estimator(eps, min_samples=MIN_WEIGHT, n_jobs=THREADS).fit(places, sample_weight=people)


def _same_cores_and_noise(_: Towns, ours: DBSCAN, theirs: Mapping[str, Any]) -> bool:
    return all(
        np.array_equal(ours.core_sample_indices_, fitted.core_sample_indices_)
        and np.array_equal(ours.labels_ < 0, fitted.labels_ < 0)
        for fitted in theirs.values()
    )


def cells() -> Iterator[Cell]:
    yield Cell(
        "node weights",
        "DBSCAN, blobs 100k x 2, minPts 1M",
        2,
        _towns,
        partial(_fit, DBSCAN),
        {"scikit-learn": partial(_fit, cluster.DBSCAN)},
        _same_cores_and_noise,
    )
