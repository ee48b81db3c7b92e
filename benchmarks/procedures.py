"""SUBCLU beside the same search on scikit-learn, and each helper beside HDBSCAN itself."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.cluster import DBSCAN

from benchmarks import shapes
from benchmarks.harness import NO_TARGET, THREADS, Cell, workers
from densigraph.algorithms.arrays import Floats, Mask
from densigraph.algorithms.subclu import Search, Subspace, subclu
from densigraph.app.pipeline.modes import execute, parse_config
from densigraph.app.procedures.registry import find_procedure
from densigraph.app.spaces.cache import Cache
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

_SEARCH = Search(eps=0.4, min_pts=20, keep_redundant=True)
_HDBSCAN = {"minClusterSize": 50, "minSamples": 10}
_HELPERS: dict[str, dict[str, Any]] = {
    "mst": _HDBSCAN,
    "condensedTree": _HDBSCAN,
    "kDistance": {"minPts": 11},
    "epsSweep": {"minPts": 11, "eps": np.linspace(0.2, 3, 50).tolist()},
    "clusterSummary": _HDBSCAN,
    "evaluate": _HDBSCAN,
    "predict": _HDBSCAN | {"points": shapes.blobs(1000, 3).tolist()},
}


def _in_subspaces() -> Floats:
    """20,000 x 12, uniform but for six groups, each tight in two to four dimensions."""
    rng = shapes.generator()
    points = rng.uniform(0, 100, (20_000, 12))
    for group, width in enumerate((2, 2, 3, 3, 4, 4)):
        tight = rng.normal(rng.uniform(10, 90, width), 0.5, (2000, width))
        points[2000 * group : 2000 * (group + 1), rng.choice(12, width, replace=False)] = tight
    return points


def _our_subclu(points: Floats) -> dict[Subspace, int]:
    found = subclu(points, _SEARCH, workers())
    counts = np.bincount(found.subspace_of[found.cluster])
    return dict(zip(found.subspaces, counts.tolist(), strict=True))


def _apriori(points: Floats) -> dict[Subspace, int]:
    """How many points are clustered in each subspace, searching only those of all its parents."""
    size, dimensions = points.shape
    clustered: dict[Subspace, Mask] = {(): np.ones(size, bool)}
    model = DBSCAN(_SEARCH.eps, min_samples=_SEARCH.min_pts, n_jobs=THREADS)
    for width in range(1, dimensions + 1):
        for subspace in combinations(range(dimensions), width):
            parents = [clustered.get(parent) for parent in combinations(subspace, width - 1)]
            if all(parent is not None for parent in parents):
                inside = np.logical_and.reduce(parents)
                if inside.sum() >= _SEARCH.min_pts:
                    inside[inside] = model.fit_predict(points[inside][:, subspace]) >= 0
                    clustered |= {subspace: inside} if inside.any() else {}
    return {subspace: int(inside.sum()) for subspace, inside in clustered.items() if subspace}


@cache
def _snapshot() -> Snapshot:
    transaction = Transaction(Snapshot.empty())
    transaction.add_nodes(pa.table(dict(zip("xyz", shapes.blobs(100_000, 3).T, strict=True))))
    return transaction.snapshot


def _run(name: str, keys: dict[str, Any], snapshot: Snapshot) -> None:
    procedure = find_procedure(name)
    config = parse_config(procedure, "run", {"nodeProperty": ["x", "y", "z"]} | keys)
    execute(procedure, "run", config, snapshot, workers(), Cache(1 << 30))


def cells() -> Iterator[Cell]:
    yield Cell(
        "SUBCLU",
        "subspace clusters 20k x 12",
        20,
        _in_subspaces,
        _our_subclu,
        {"apriori on scikit-learn": _apriori},
        lambda _, ours, theirs: all(ours == counts for counts in theirs.values()),
    )
    whole = {"our hdbscan": partial(_run, "hdbscan", _HDBSCAN)}
    for name, keys in _HELPERS.items():
        ours = partial(_run, name, keys)
        yield Cell("helpers", f"{name}, blobs 100k x 3", NO_TARGET, _snapshot, ours, whole)
