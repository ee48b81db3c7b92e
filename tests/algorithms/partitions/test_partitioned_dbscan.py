import tempfile
import tracemalloc
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from densigraph.algorithms.dbscan import density_clusters
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.hierarchy.numbering import number_clusters
from densigraph.algorithms.partitions.dbscan import Job, bytes_per_point, partitioned_dbscan
from densigraph.algorithms.partitions.ranks import Keys, keys_by_id
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.workers import Workers
from densigraph.app.distributed.exchange import ScratchFolder
from tests import definitions


class HeldPiece:
    def __init__(self, points, ids):
        self.size, self.points, self.ids = len(points), lambda: points, lambda: ids

    def write(self, *results):
        self.results = results


def partitioned(points, eps, min_pts, size, workers, metric="euclidean", ids=None, most=10**9):
    """The labels, the cores, the skipped rows and the summary, from five uneven pieces."""
    bounds = np.unique((np.linspace(0, 1, 6) ** 2 * len(points)).astype(int))
    pieces = [HeldPiece(points[a:b], ids is not None and ids[a:b]) for a, b in pairwise(bounds)]
    with tempfile.TemporaryDirectory() as name:
        scratch = ScratchFolder(Path(name))
        keys = Keys.by_row(pieces) if ids is None else keys_by_id(pieces, scratch, workers)
        job = Job(pieces, keys, points.shape[1], metric, eps, min_pts, size, most, scratch)
        summary = partitioned_dbscan(job, workers)
    return *map(np.concatenate, zip(*(piece.results for piece in pieces), strict=True)), summary


def check(points, eps, min_pts, size, workers, metric="euclidean"):
    labels, is_core, _, summary = partitioned(points, eps, min_pts, size, workers, metric)
    whole = density_clusters(PointSpace(points, metric), eps, min_pts, workers)
    assert np.array_equal(labels, whole.labels)
    assert np.array_equal(is_core, whole.is_core)
    assert np.array_equal(summary.sizes, whole.sizes)
    assert summary.core_count == whole.is_core.sum()
    return summary


@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**32),
    size=st.integers(1, 250),
    dimensions=st.integers(1, 3),
    eps=st.sampled_from([0.5, 1.0, 2**0.5, 2.0, 3.0]),
    min_pts=st.integers(1, 7),
    metric=st.sampled_from(["euclidean", "manhattan"]),
)
def test_tied_points_get_the_labels_of_the_definition(
    workers, seed, size, dimensions, eps, min_pts, metric
):
    side = int((3 * size) ** (1 / dimensions)) + 1
    points = np.random.default_rng(seed).integers(0, side, (size, dimensions)).astype(float)
    labels, is_core, _, _ = partitioned(points, eps, min_pts, 16, workers, metric)
    dist = cdist(points, points, "cityblock" if metric == "manhattan" else metric)
    groups, cores = definitions.dbscan(dist, eps, min_pts)
    assert np.array_equal(labels, number_clusters(groups.astype(np.int32), size).labels)
    assert np.array_equal(is_core, cores)


@pytest.mark.parametrize("seed", range(8))
def test_a_border_between_two_clusters_joins_neither_to_the_other(seed):
    link = np.array([0, 0.1, 0.2, 0.25, 1.25, 2.25, 2.3, 2.4, 2.5])
    points = np.random.default_rng(seed).permutation(np.add.outer(4 * np.arange(40), link).ravel())
    summary = check(points[:, None], 1.0, 4, 16, Workers())
    assert len(summary.sizes) == 80 and len(summary.loads) > 20


def test_skewed_points_are_shared_out_evenly(workers):
    points = np.random.default_rng(0).standard_cauchy((40_000, 2))
    loads = check(points, 0.02, 5, 2000, workers).loads
    assert loads.max() < 2600 and loads.sum() < 1.4 * len(points)


def test_heavy_duplicates_fill_no_partition(workers):
    rng = np.random.default_rng(0)
    points = rng.integers(0, 120, (6000, 2)).astype(float)[
        (6000 * rng.random(50_000) ** 9).astype(int)
    ]
    assert np.unique(points, axis=0, return_counts=True)[1].max() > 15_000
    assert check(points, 1.5, 6, 1000, workers).loads.max() < 1400


@pytest.mark.parametrize(
    ("latitudes", "longitudes", "eps"),
    [((-1, 1), (179, 181), 3000), ((88, 90), (0, 360), 3000), ((-90, -89), (0, 360), 1500)],
    ids=["date line", "north pole", "south pole"],
)
def test_the_globe_has_no_seams(latitudes, longitudes, eps):
    rng = np.random.default_rng(0)
    latitude, longitude = (rng.uniform(*span, 8000).round(2) for span in (latitudes, longitudes))
    points = np.column_stack([latitude, (longitude + 180) % 360 - 180])
    summary = check(points, eps, 5, 500, Workers(), "haversine")
    assert len(summary.loads) > 10 and len(summary.sizes) > 10


def test_ties_go_to_the_smallest_id_and_skipped_rows_count_for_nothing(workers):
    rng = np.random.default_rng(0)
    points = rng.integers(0, 70, (3000, 2)).astype(float)
    points[:400], points[::50, 1] = points[0], np.nan
    ids = np.array([f"{'zé'[n % 2]}{n}".encode() for n in rng.permutation(len(points))])
    labels, _, skipped, summary = partitioned(points, 1.0, 4, 200, workers, ids=ids)
    rows = [row for row in np.argsort([id.decode() for id in ids]) if row % 50]
    whole = density_clusters(PointSpace(points[rows]), 1.0, 4, workers)
    assert np.array_equal(labels[rows], whole.labels)
    assert np.array_equal(np.flatnonzero(skipped), np.arange(0, 3000, 50))
    assert summary.skipped_count == 60


def test_an_id_repeated_in_another_piece_is_noticed(tmp_path):
    pieces = [HeldPiece(np.zeros((2, 1)), np.array(ids)) for ids in ([b"a", b"b"], [b"cc", b"a"])]
    assert keys_by_id(pieces, ScratchFolder(tmp_path), Workers()) is None


def test_a_crowd_that_cannot_be_cut_is_clustered_whole_if_it_fits():
    points = np.random.default_rng(0).random((3000, 2))
    assert check(points, 1.0, 5, 100, Workers()).loads.tolist() == [3000]
    with pytest.raises(InvalidInput, match=r"3,000 points lie within .* smaller eps"):
        partitioned(points, 1.0, 5, 100, Workers(), most=2000)


def test_memory_follows_the_partition_and_not_the_whole(tmp_path):
    points, size = np.random.default_rng(0).random((600_000, 2)), 12_000
    pieces = [HeldPiece(part, None) for part in np.split(points, len(points) // size)]
    for piece in pieces:
        piece.write = lambda *results: None
    check(points[:3000], 0.02, 5, 500, Workers())  # loads the code
    job = Job(
        pieces,
        Keys.by_row(pieces),
        2,
        "euclidean",
        0.002,
        5,
        size,
        2 * size,
        ScratchFolder(tmp_path),
    )
    tracemalloc.start()
    summary = partitioned_dbscan(job, Workers())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < min(points.nbytes / 3, summary.loads.max() * bytes_per_point(2))
