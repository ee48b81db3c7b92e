"""SUBCLU beside the same search on scikit-learn, and each other procedure beside `hdbscan`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache, partial
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.cluster import DBSCAN

from benchmarks import shapes
from benchmarks.harness import NO_TARGET, THREADS, Cell
from benchmarks.serving import Keys, rewrite_a_node, served, stored, stream
from densigraph import SUBCLU
from densigraph.algorithms.arrays import Floats, Mask
from densigraph.algorithms.subclu import Subspace

_EPS, _MIN_PTS = 0.4, 20
_HDBSCAN = {"minClusterSize": 50, "minSamples": 10}
_HELPERS: dict[str, dict[str, Any]] = {
    "mst": _HDBSCAN,
    "condensedTree": _HDBSCAN,
    "kDistance": {"minPts": 11},
    "epsSweep": {"minPts": 11, "eps": np.linspace(0.2, 3, 50).tolist()},
    "clusterSummary": _HDBSCAN,
    "evaluate": _HDBSCAN,
    "predict": _HDBSCAN | {"points": shapes.blobs(1000, 3).tolist()},
    "auto": {},
    "levels": {"minSamples": 10},
    "explain": _HDBSCAN | {"nodeId": 7},
    "changes": _HDBSCAN | {"seedProperty": "earlier"},
    "outline": _HDBSCAN | {"nodeProperty": ["x", "y"]},
    "layout": {},
}


def _in_subspaces() -> Floats:
    """20,000 x 12, uniform but for six groups, each tight in two to four dimensions."""
    rng = shapes.generator()
    points = rng.uniform(0, 100, (20_000, 12))
    for group, width in enumerate((2, 2, 3, 3, 4, 4)):
        tight = rng.normal(rng.uniform(10, 90, width), 0.5, (2000, width))
        points[2000 * group : 2000 * (group + 1), rng.choice(12, width, replace=False)] = tight
    return points


def _our_subclu(points: Floats) -> SUBCLU:
    return SUBCLU(_EPS, min_samples=_MIN_PTS, keep_redundant=True, n_jobs=THREADS).fit(points)


def _same_counts(_: Floats, ours: SUBCLU, theirs: Mapping[str, dict[Subspace, int]]) -> bool:
    counts = Counter[Subspace]()
    for subspace, size in zip(ours.subspaces_, ours.memberships_.sum(axis=0), strict=True):
        counts[subspace] += size
    return all(counts == each for each in theirs.values())


def _apriori(points: Floats) -> dict[Subspace, int]:
    """How many points are clustered in each subspace, searching only those of all its parents."""
    size, dimensions = points.shape
    clustered: dict[Subspace, Mask] = {(): np.ones(size, bool)}
    model = DBSCAN(_EPS, min_samples=_MIN_PTS, n_jobs=THREADS)
    for width in range(1, dimensions + 1):
        for subspace in combinations(range(dimensions), width):
            parents = [clustered.get(parent) for parent in combinations(subspace, width - 1)]
            if all(parent is not None for parent in parents):
                inside = np.logical_and.reduce(parents)
                if inside.sum() >= _MIN_PTS:
                    inside[inside] = model.fit_predict(points[inside][:, subspace]) >= 0
                    clustered |= {subspace: inside} if inside.any() else {}
    return {subspace: int(inside.sum()) for subspace, inside in clustered.items() if subspace}


@cache
def _points(size: int) -> str:
    x, y, z = shapes.blobs(size, 3).T
    return stored(
        {"_id": np.arange(size), "x": x, "y": y, "z": z, "earlier": (x // 10).astype(int)}
    )


def _run(name: str, keys: Keys, path: str) -> pa.Table:
    return stream(name, {"nodeProperty": ["x", "y", "z"]} | keys, path)


def cells() -> Iterator[Cell]:
    yield Cell(
        "SUBCLU",
        "subspace clusters 20k x 12",
        20,
        _in_subspaces,
        _our_subclu,
        {"apriori on scikit-learn": _apriori},
        _same_counts,
    )
    whole = {"our hdbscan": partial(_run, "hdbscan", _HDBSCAN)}
    for size, count in ((500, "500"), (100_000, "100k")):
        for name, keys in _HELPERS.items():
            target = 1 / 5 if (name, size) == ("evaluate", 100_000) else NO_TARGET
            data, ours = partial(_points, size), partial(_run, name, keys)
            yield served(
                name, f"blobs {count} x 3", target, data, ours, whole, before=rewrite_a_node
            )
