"""The estimators HDBSCAN and DBSCAN on points, beside the fastest peers."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import dbscan as dbscan_package
import hdbscan_rs
import numpy as np
import quitefastmst
from scipy.spatial import KDTree
from sklearn import cluster
from sklearn.base import clone
from sklearn.preprocessing import normalize

from benchmarks import shapes
from benchmarks.harness import NO_TARGET, THREADS, Cell, public_data
from densigraph import DBSCAN, HDBSCAN
from densigraph.algorithms.arrays import Floats, Mask
from densigraph.algorithms.points.metrics import MetricName
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.workers import Workers

MIN_CLUSTER_SIZE = 50
LARGE = 20_000
"""From here on the targets are multiples. Below, we must only not be slower."""


class Targets(NamedTuple):
    tree: float
    hdbscan: float
    dbscan: float


class Case(NamedTuple):
    name: str
    size: int
    dimensions: int
    make: Callable[[], Floats]
    min_samples: int = 10
    metric: MetricName = "euclidean"
    quick: bool = False
    is_headline: bool = False

    @property
    def title(self) -> str:
        size = f"{self.size / 1e6:g}M" if self.size >= 1e6 else f"{self.size / 1e3:.3g}k"
        return f"{self.name} {size if self.size >= 1e3 else self.size} x {self.dimensions}"

    @property
    def targets(self) -> Targets:
        if self.size >= LARGE:
            return Targets(2.5, 8, 4) if self.is_headline else Targets(2, 4, 2)
        return Targets(1 if self.size > 500 else NO_TARGET, 1, 1)


def _generated(shape: Callable[..., Floats], size: int, dimensions: int, **more: Any) -> Case:
    name = shape.__name__.replace("_", " ")
    return Case(name, size, dimensions, partial(shape, size, dimensions), **more)


def _cases() -> Iterator[Case]:
    for size, dimensions in (
        (500, 2),
        (500, 64),
        (5000, 3),
        (5000, 16),
        (100_000, 2),
        (100_000, 8),
    ):
        yield _generated(shapes.blobs, size, dimensions, quick=True)
    for size, dimensions in ((10**6, 2), (10**6, 3), (100_000, 16), (20_000, 64)):
        yield _generated(shapes.blobs, size, dimensions)
    for size, dimensions in ((600_000, 2), (300_000, 3)):
        for shape in (shapes.strands, shapes.towns):
            yield _generated(shape, size, dimensions, is_headline=True)
    for min_samples in (5, 50, 200):
        yield _generated(shapes.blobs, 100_000, 3, min_samples=min_samples)
    for shape in (shapes.gaussian, shapes.uniform, shapes.lattice, shapes.duplicates):
        yield _generated(shape, 100_000, 2)
    yield _generated(shapes.heavy_tails, 100_000, 3)
    yield _generated(shapes.gaussian, 100_000, 8)
    yield _generated(shapes.uniform, 20_000, 16)
    yield _generated(shapes.embeddings, 5000, 384, metric="cosine", quick=True)
    yield _generated(shapes.embeddings, 20_000, 384, metric="cosine")
    if folder := public_data():
        for file, size, columns, separator in (
            ("earthquakes-23k.csv", 23_412, range(1, 3), ","),
            ("shuttle.csv.gz", 58_000, range(9), "\t"),
            ("optdigits.csv.gz", 5620, range(64), "\t"),
        ):
            path = folder / "points" / file
            load = partial(np.loadtxt, path, delimiter=separator, skiprows=1, usecols=columns)
            yield Case(file.split(".")[0].split("-")[0], size, len(columns), load)
        load = partial(_unit_vectors, folder / "embeddings" / "banking77.npz")
        yield Case("banking77", 8000, 384, load, metric="cosine")


def _unit_vectors(file: Path) -> Floats:
    return normalize(np.load(file)["x"].astype(np.float64))


@lru_cache(maxsize=1)
def _points(case: Case) -> Floats:
    return case.make()


def _forest_cells(case: Case) -> Iterator[Cell]:
    """Peers get unit vectors under the Euclidean metric, their fastest way to cosine."""
    samples, name = case.min_samples, f"{case.title}, minSamples {case.min_samples}"
    verified: list[bool] = []

    options = {"min_cluster_size": MIN_CLUSTER_SIZE, "min_samples": samples + 1}
    ours = HDBSCAN(**options, metric=case.metric, n_jobs=THREADS)

    def same_weights(points: Floats, _: object, theirs: Mapping[str, Floats]) -> bool | None:
        weight = clone(ours).fit(points).minimum_spanning_tree_[:, 2]
        weight = np.sqrt(2 * weight) if case.metric == "cosine" else weight
        verified.extend(np.allclose(weight, np.sort(w), rtol=1e-9, atol=0) for w in theirs.values())
        return all(verified) if verified else None

    yield Cell(
        "HDBSCAN, against a tree",
        name,
        case.targets.tree,
        partial(_points, case),
        ours.fit_predict,
        {"quitefastmst": lambda points: quitefastmst.mst_euclid(points, samples)[0]},
        same_weights,
        case.quick,
    )
    # Peers break ties each in their own way, so it is the tree, above, that is compared.
    yield Cell(
        "HDBSCAN",
        name,
        case.targets.hdbscan,
        partial(_points, case),
        ours.fit_predict,
        {
            "hdbscan-rs": lambda points: hdbscan_rs.HDBSCAN(**options).fit_predict(points),
            "scikit-learn": cluster.HDBSCAN(**options, n_jobs=THREADS, copy=False).fit_predict,
        },
        lambda *_: all(verified) if verified else None,
        case.quick,
    )


def _has_within(points: Floats, queries: Floats, count: int, eps: float) -> Mask:
    found = KDTree(points).query(queries, [count], distance_upper_bound=2 * eps, workers=THREADS)
    return found[0][:, 0] <= eps


def _dbscan_cell(case: Case, width: str) -> Cell:
    """A narrow eps makes 70% of the points cores; a wide one is the median distance of a pair."""
    min_pts = case.min_samples

    def data() -> tuple[Floats, float]:
        points = _points(case)
        if width == "wide":
            spans = np.linalg.norm(points[1:] - points[:-1], axis=1)
            return points, float(np.median(spans)) * 1.0001
        core = PointSpace(points).core_distances(min_pts - 1, Workers())
        if not np.quantile(core, 0.7):  # duplicates: reach the next place instead
            core = PointSpace(np.unique(points, axis=0)).core_distances(1, Workers())
        return points, float(np.quantile(core, 0.7)) * 1.0001

    def ours(given: tuple[Floats, float]) -> Any:
        points, eps = given
        eps = eps * eps / 2 if case.metric == "cosine" else eps
        return DBSCAN(eps, min_samples=min_pts, metric=case.metric, n_jobs=THREADS).fit(points)

    def scikit_learn(given: tuple[Floats, float]) -> Any:
        fitted = cluster.DBSCAN(given[1], min_samples=min_pts, n_jobs=THREADS).fit(given[0])
        is_core = np.zeros(case.size, bool)
        is_core[fitted.core_sample_indices_] = True
        return fitted.labels_, is_core

    def their_estimator(given: tuple[Floats, float]) -> Any:
        return dbscan_package.sklDBSCAN(given[1], min_samples=min_pts).fit_predict(given[0])

    def same_cores_and_noise(
        given: tuple[Floats, float], ours: Any, theirs: Mapping[str, Any]
    ) -> bool:
        """The `dbscan` package is no judge: it differs from scikit-learn in many cells."""
        points, eps = given
        if "scikit-learn" in theirs:
            is_clustered, is_core = theirs["scikit-learn"][0] >= 0, theirs["scikit-learn"][1]
        else:
            is_core = _has_within(points, points, min_pts, eps)
            is_clustered = is_core.copy()
            is_clustered[~is_core] = _has_within(points[is_core], points[~is_core], 1, eps)
        same_cores = np.array_equal(np.flatnonzero(is_core), ours.core_sample_indices_)
        return same_cores and np.array_equal(is_clustered, ours.labels_ >= 0)

    peers: dict[str, Callable[[Any], Any]] = {}
    if case.dimensions <= 20:  # its limit
        peers["dbscan"] = their_estimator
    if width != "wide" or case.size <= LARGE:  # it stores every neighbourhood
        peers["scikit-learn"] = scikit_learn
    name = f"{case.title}, minPts {min_pts}, {width} eps"
    return Cell(
        "DBSCAN", name, case.targets.dbscan, data, ours, peers, same_cores_and_noise, case.quick
    )


def _growth_cell(dimensions: int, size: int) -> Cell:
    def cluster_them(points: Floats) -> None:
        HDBSCAN(MIN_CLUSTER_SIZE, 11, n_jobs=THREADS).fit(points)

    return Cell(
        "growth",
        f"HDBSCAN, {_generated(shapes.blobs, size, dimensions).title}",
        1 / 13,
        lambda: (shapes.blobs(size, dimensions), shapes.blobs(size // 10, dimensions)),
        lambda both: cluster_them(both[0]),
        {"a tenth of the input": lambda both: cluster_them(both[1])},
    )


def cells() -> Iterator[Cell]:
    for case in _cases():
        yield from _forest_cells(case)
        yield _dbscan_cell(case, "narrow")
        if case.name == "blobs" and case.min_samples == 10:
            yield _dbscan_cell(case, "wide")
    for dimensions, size in ((2, 10**6), (3, 10**6), (2, 10**7)):
        yield _growth_cell(dimensions, size)
