"""SUBCLU (Kailing, Kriegel and Kröger, 2004): DBSCAN in every subspace that can hold a cluster.

Dropping a dimension brings no two points farther apart. So a row that is clustered in a
subspace is clustered in each of its parents, the subspaces of one dimension fewer, and only
such rows are searched. The paper searches one parent's clusters one at a time; that loses a
cluster whose border the parent gave to another, so here they are searched together.
"""

from collections.abc import Iterator
from functools import partial, reduce
from itertools import combinations, groupby
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.checks import check_count, check_eps
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.hierarchy.numbering import number_clusters
from densigraph.algorithms.points.metrics import as_points, metric_named
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.weights import checked_weights
from densigraph.algorithms.workers import Workers

Subspace = tuple[int, ...]
Bits = NDArray[np.uint8]

LABEL_BYTES = 32 << 20
"""The labels that a level keeps. Those that it lists beyond these are found again."""


class Search(NamedTuple):
    eps: float
    min_pts: int
    metric: Literal["euclidean", "manhattan"] = "euclidean"
    keep_redundant: bool = False
    """Whether to list a row in a subspace even though it is clustered in a larger one."""
    max_candidates: int = 10_000
    max_memberships: int = 10_000_000


class Memberships(NamedTuple):
    """Which rows are in which clusters, by row and then by subspace."""

    row: Rows
    cluster: Rows
    """From 0, largest (or heaviest) first; ties by smallest row, then by subspace."""
    subspace_of: Rows
    """For each cluster, its place in `subspaces`."""
    subspaces: list[Subspace]
    candidate_count: int


class _Table(NamedTuple):
    columns: Floats
    """A row for each dimension."""
    weights: Floats | None


class _Found(NamedTuple):
    """One subspace's clusters, packed, as a level may hold thousands."""

    clustered: Bits
    labels: NDArray[Any] | None
    """For the clustered rows only. None if they are too many to keep for the whole level."""


def subclu(
    points: ArrayLike, search: Search, workers: Workers, weights: ArrayLike | None = None
) -> Memberships:
    """DBSCAN's clusters in every subspace, with each row listed in its largest subspaces.

    A row counts as `weights` rows, where those are given. A border joins its nearest core, and
    of equals the smallest row. The cost is one DBSCAN for each candidate subspace, of which
    there can be 2 ** dimensions: past either limit of `search`, it raises `InvalidInput`.

    >>> found = subclu([[0, 0], [0, 5], [9, 5]], Search(eps=1.0, min_pts=2), Workers())
    >>> found.subspaces, found.row.tolist(), found.cluster.tolist()
    ([(0,), (1,)], [0, 1, 1, 2], [0, 0, 1, 1])
    """
    check_eps(search.eps)
    check_count(search.min_pts, 1, "min_pts")
    if search.metric not in ("euclidean", "manhattan"):
        raise InvalidInput(f"SUBCLU's metric is euclidean or manhattan, not {search.metric!r}.")
    checked = metric_named(search.metric).coordinates(as_points(points))
    table = _Table(np.ascontiguousarray(checked.T), checked_weights(weights, len(checked)))
    dimensions = len(table.columns)
    level: dict[Subspace, _Found] = {}
    listed: dict[Subspace, tuple[Rows, Rows]] = {}
    candidates: Iterator[Subspace] = ((dimension,) for dimension in range(dimensions))
    tried = listed_count = 0
    for width in range(1, dimensions + 2):
        batch = _within_cap(candidates, search.max_candidates - tried, width, search)
        share = (width - 1) / (dimensions + 1), width / (dimensions + 1)
        stage = workers.phase(f"subspaces of {width}", *share)
        above = _search_level(table, batch, level, search, stage)
        shown = _shown(level, {} if search.keep_redundant else above, stage)
        listed_count += sum(int(np.bitwise_count(bits).sum()) for bits in shown.values())
        if listed_count > search.max_memberships:
            raise InvalidInput(
                f"The result would have over {search.max_memberships:,} rows. Try a smaller "
                "eps, a larger minPts or fewer dimensions, and leave keepRedundant out."
            )
        members = partial(_members, table, level, shown, search, workers.alone())
        listed |= zip(shown, stage.map(members, list(shown)), strict=True)
        level, candidates, tried = above, _candidates(above), tried + len(batch)
        if not level:
            break
    return _numbered(listed, table.weights, tried)


def _within_cap(
    candidates: Iterator[Subspace], room: int, width: int, search: Search
) -> list[Subspace]:
    batch = [subspace for _, subspace in zip(range(room + 1), candidates, strict=False)]
    if len(batch) > room:
        raise InvalidInput(
            f"SUBCLU would search over {search.max_candidates:,} subspaces, by the time it "
            f"reached those of {width} dimensions. Try a smaller eps, a larger minPts or fewer "
            "dimensions, or raise maxCandidates."
        )
    return batch


def _parents(subspace: Subspace) -> Iterator[Subspace]:
    return combinations(subspace, len(subspace) - 1)


def _candidates(level: dict[Subspace, _Found]) -> Iterator[Subspace]:
    """In order, the subspaces of one more dimension whose parents all hold clusters."""
    for _, siblings in groupby(level, lambda subspace: subspace[:-1]):
        for one, other in combinations(siblings, 2):
            if all(parent in level for parent in _parents(one + other[-1:])):
                yield one + other[-1:]


def _search_level(
    table: _Table,
    batch: list[Subspace],
    below: dict[Subspace, _Found],
    search: Search,
    workers: Workers,
) -> dict[Subspace, _Found]:
    clustered = {subspace: found.clustered for subspace, found in below.items()}
    shared = clustered, search, LABEL_BYTES // max(len(batch), 1), workers.alone()
    outcomes = workers.spread(_search, table, shared, batch)
    return {subspace: found for subspace, found in zip(batch, outcomes, strict=True) if found}


def _search(
    table: _Table,
    below: dict[Subspace, Bits],
    search: Search,
    label_bytes: int,
    workers: Workers,
    subspace: Subspace,
) -> _Found | None:
    everyone = np.packbits(np.ones(table.columns.shape[1], np.bool_))
    parents = (below[parent] for parent in _parents(subspace) if parent)
    rows = _rows(reduce(np.bitwise_and, parents, everyone))
    if table.weights is None and len(rows) < search.min_pts:
        return None
    labels = _labels(table, rows, subspace, search, workers)
    clustered = np.zeros(table.columns.shape[1], np.bool_)
    clustered[rows] = inside = labels >= 0
    if not inside.any():
        return None
    narrow = labels[inside].astype(np.min_scalar_type(labels.max()))
    return _Found(np.packbits(clustered), narrow if narrow.nbytes <= label_bytes else None)


def _labels(
    table: _Table, rows: NDArray[np.intp], subspace: Subspace, search: Search, workers: Workers
) -> Rows:
    """DBSCAN on some rows. Leaving out those that are noise changes no other's label."""
    points = np.column_stack([table.columns[dimension].take(rows) for dimension in subspace])
    space = PointSpace(
        points, search.metric, None if table.weights is None else table.weights[rows]
    )
    return number_clusters(space.dbscan(search.eps, search.min_pts, workers).group, len(rows))[0]


def _shown(
    level: dict[Subspace, _Found], above: dict[Subspace, _Found], workers: Workers
) -> dict[Subspace, Bits]:
    """The rows to list in each subspace: those that are not clustered in a child of it."""
    shown = {subspace: found.clustered for subspace, found in level.items()}
    for subspace, found in above.items():
        workers.checkpoint(0.0)
        for parent in filter(None, _parents(subspace)):
            shown[parent] = shown[parent] & ~found.clustered
    return {subspace: bits for subspace, bits in shown.items() if bits.any()}


def _members(
    table: _Table,
    level: dict[Subspace, _Found],
    shown: dict[Subspace, Bits],
    search: Search,
    workers: Workers,
    subspace: Subspace,
) -> tuple[Rows, Rows]:
    """The rows that a subspace lists, and their labels."""
    rows, labels = _rows(level[subspace].clustered), level[subspace].labels
    if labels is None:
        labels = _labels(table, rows, subspace, search, workers)
    kept = np.unpackbits(shown[subspace]).view(np.bool_)[rows]
    return rows[kept].astype(np.int32), labels[kept].astype(np.int32)


def _rows(bits: Bits) -> NDArray[np.intp]:
    return np.flatnonzero(np.unpackbits(bits).view(np.bool_))


def _numbered(
    listed: dict[Subspace, tuple[Rows, Rows]], weights: Floats | None, tried: int
) -> Memberships:
    """Give the clusters of all subspaces one numbering, and put the memberships in row order."""
    counts = [int(labels.max()) + 1 for _, labels in listed.values()]
    offsets = np.cumsum([0, *counts]).tolist()
    none = [np.empty(0, np.int32)]
    row = np.concatenate(none + [rows for rows, _ in listed.values()])
    group = np.concatenate(
        none
        + [labels + offset for (_, labels), offset in zip(listed.values(), offsets, strict=False)]
    )
    order = np.argsort(row, kind="stable")
    row = row[order]
    member_weights = None if weights is None else weights[row]
    cluster, _, groups = number_clusters(group[order], offsets[-1], member_weights)
    subspace_of = np.repeat(np.arange(len(counts), dtype=np.int32), counts)[groups]
    return Memberships(row, cluster, subspace_of, list(listed), tried)
