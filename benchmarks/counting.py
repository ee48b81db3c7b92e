"""Node weights and minShared, beside scikit-learn and beside the same run without them."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn import cluster

from benchmarks import shapes
from benchmarks.graphs import Graph, accounts_via_devices
from benchmarks.harness import THREADS, Cell, workers
from densigraph.algorithms.arrays import Floats
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.space import DensityGroups
from densigraph.algorithms.workers import Workers

MIN_WEIGHT = 10**6
ACCOUNTS = 10**6

Towns = tuple[Floats, Floats, float]


def _towns() -> Towns:
    """Places, their populations, and an eps that makes 70% of them cores."""
    places = shapes.blobs(100_000, 2)
    people = shapes.generator(6).lognormal(8, 2, len(places)).round()
    core = PointSpace(places, weights=people).core_distances(MIN_WEIGHT - 1, Workers())
    return places, people, float(np.quantile(core, 0.7)) * 1.0001


def _our_dbscan(towns: Towns) -> DensityGroups:
    places, people, eps = towns
    return PointSpace(places, weights=people).dbscan(eps, MIN_WEIGHT, workers())


def _their_dbscan(towns: Towns) -> Any:
    places, people, eps = towns
    estimator = cluster.DBSCAN(eps, min_samples=MIN_WEIGHT, n_jobs=THREADS)
    return estimator.fit(places, sample_weight=people)


def _same_cores_and_noise(_: Towns, ours: DensityGroups, theirs: Mapping[str, Any]) -> bool:
    return all(
        np.array_equal(np.flatnonzero(ours.is_core), fitted.core_sample_indices_)
        and np.array_equal(ours.group < 0, fitted.labels_ < 0)
        for fitted in theirs.values()
    )


def _link_accounts(algorithm: str, min_shared: int | None, graph: Graph) -> object:
    edges = graph.node_count, graph.source, graph.target
    space = GraphSpace(*edges, size=graph.size, min_shared=min_shared)
    return space.dbscan(2.0, 5, workers()) if algorithm == "DBSCAN" else space.forest(5, workers())


def cells() -> Iterator[Cell]:
    yield Cell(
        "node weights",
        "DBSCAN, blobs 100k x 2, minPts 1M",
        2,
        _towns,
        _our_dbscan,
        {"scikit-learn": _their_dbscan},
        _same_cores_and_noise,
    )
    for algorithm in ("DBSCAN", "spanning tree"):
        yield Cell(
            "minShared",
            f"{algorithm}, 1M accounts via devices, minShared 2",
            1 / 3,
            partial(accounts_via_devices, ACCOUNTS * 10 // 6 + 1),
            partial(_link_accounts, algorithm, 2),
            {"no minShared": partial(_link_accounts, algorithm, None)},
            rehearsal=lambda _: accounts_via_devices(1000),
        )
