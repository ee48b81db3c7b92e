"""DBSCAN by partitions, with the labels that it gives on all points at once.

A partition clusters its own points with a halo of twice eps. Within eps of its box it then
knows every core, so its own points get the right type and the right nearest core. Farther out
it may miss a core, but never invents one. Each *group* that it finds is thus part of one
cluster, and groups that share a core are joined. A shared border joins nothing.

No stage sees more than a piece or a partition. The caller holds a sample, and the groups.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import NOISE, Floats, Longs
from densigraph.algorithms.dbscan import density_clusters
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.hierarchy.cut import components
from densigraph.algorithms.partitions.cuts import Cuts, Members, members_of, plan_cuts
from densigraph.algorithms.partitions.exchange import Exchange, Scratch
from densigraph.algorithms.partitions.pieces import Piece, Thinned, thinned
from densigraph.algorithms.partitions.ranks import Keys
from densigraph.algorithms.points.memory import peak_bytes
from densigraph.algorithms.points.metrics import METRICS, MetricName
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.workers import Workers

_SAMPLED_PER_PARTITION = 256
_NO_KEY = np.iinfo(np.int64).max
_RESULT = np.dtype(
    [("row", "i4"), ("partition", "i4"), ("group", "i4"), ("is_core", "?"), ("is_own", "?")]
)


class Job(NamedTuple):
    pieces: Sequence[Piece]
    keys: Keys
    dimensions: int
    metric: MetricName
    eps: float
    min_pts: int
    partition_size: int
    """The points to aim for in a partition, with its halo."""
    most_points: int
    """The most that fit in memory. Halos can force a partition past its aim, but not past this."""
    scratch: Scratch


class Summary(NamedTuple):
    sizes: Longs
    """For each cluster."""
    core_count: int
    skipped_count: int
    loads: Longs
    """For each partition, its points with its halo."""


class _Groups(NamedTuple):
    """For each group of a partition: the count and the least key of its own rows."""

    sizes: Longs
    first_key: Longs


def bytes_per_point(dimensions: int) -> int:
    """An upper bound on what any stage needs for each point of its piece or partition."""
    return peak_bytes(1 << 20, dimensions, 0, forest=False) // (1 << 20) + 24 * dimensions + 80


def partitioned_dbscan(job: Job, workers: Workers) -> Summary:
    """Give each piece the labels that DBSCAN on all points gives its rows, to write.

    Ties go to the smallest key. Each piece is read three times, and memory follows the size of
    a piece or a partition, not the whole.
    """
    pieces = range(len(job.pieces))
    samples = workers.phase("sampling", 0, 0.1).spread(_sample, job, (), pieces)
    most = _sampling_rate(job) * job.partition_size
    cuts = plan_cuts(np.concatenate(samples), _halo(job), most)

    fields = [("point", "f8", (job.dimensions,)), ("key", "i8")]
    record = np.dtype([*fields, ("piece", "i4"), ("row", "i4"), ("weight", "i4")])
    points = job.scratch.exchange("points", record, len(pieces), cuts.partitions)
    stage = workers.phase("partitioning", 0.1, 0.35)
    loads = np.sum(stage.spread(_route, job, (cuts, points), pieces), axis=0)
    _check_loads(job, loads)

    results = job.scratch.exchange("results", _RESULT, cuts.partitions, len(pieces))
    stage = workers.phase("clustering", 0.35, 0.75)
    groups = stage.spread(_cluster, job, (points, results), range(cuts.partitions))
    offsets = np.cumsum([0, *(len(found.sizes) for found in groups)])
    pairs = workers.phase("joining", 0.75, 0.8).spread(
        _shared_cores, job, (results, offsets), pieces
    )
    labels, sizes = _numbered(groups, np.concatenate(pairs))

    stage = workers.phase("writing", 0.8, 1)
    counts = stage.spread(_write, job, (results, offsets, labels), pieces)
    core_count, skipped_count = np.sum(counts, axis=0).tolist()
    return Summary(sizes, core_count, skipped_count, loads)


def _halo(job: Job) -> float:
    """More than two steps of eps can change one search coordinate by, with rounding and underflow.

    For haversine those are on the unit sphere, which has no date line and no poles.
    """
    eps_rdist = METRICS[job.metric].rdist_within(job.eps)
    step = eps_rdist if job.metric == "manhattan" else float(np.sqrt(eps_rdist))
    return 2 * step * (1 + 1e-9) + 1e-150


def _sampling_rate(job: Job) -> float:
    return min(1.0, _SAMPLED_PER_PARTITION / job.partition_size)


def _read(job: Job, number: int) -> tuple[Floats, Longs, Thinned]:
    points, keys = job.pieces[number].points(), job.keys.of_piece(number)
    return points, keys, thinned(points, keys, job.min_pts)


def _sample(job: Job, number: int) -> Floats:
    points, _, (rows, _) = _read(job, number)
    rows = rows[np.random.default_rng(number).random(len(rows)) < _sampling_rate(job)]
    return METRICS[job.metric].coordinates(points[rows])


def _route(job: Job, cuts: Cuts, out: Exchange, number: int) -> Longs:
    """Send a piece's points to their partitions. A weight is the rows stood for: 0 in a halo."""
    points, keys, (rows, leader) = _read(job, number)
    places = METRICS[job.metric].coordinates(points.take(rows, axis=0))
    found = dict(members_of(cuts, places)) if len(rows) else {}
    loads = np.zeros(cuts.partitions, np.int64)
    loads[list(found)] = [len(members.rows) for members in found.values()]
    receiver = np.repeat(np.array(list(found), np.int32), loads[list(found)])
    nobody = Members(np.empty(0, np.int32), np.empty(0, np.bool_))
    member_rows, is_own = map(np.concatenate, zip(nobody, *found.values(), strict=True))
    rows = rows.take(member_rows)
    weight = np.bincount(leader[leader >= 0]).take(rows) * is_own
    point, key = points.take(rows, axis=0), keys.take(rows)
    out.send(number, receiver, point=point, key=key, piece=number, row=rows, weight=weight)
    return loads


def _check_loads(job: Job, loads: Longs) -> None:
    if loads.max() > job.most_points:
        raise InvalidInput(
            f"{loads.max():,} points lie within a few times eps of each other, so they must be "
            f"clustered together, and a thread has memory for {job.most_points:,}. Give a smaller "
            "eps, or more memory for each thread."
        )


def _cluster(job: Job, points: Exchange, out: Exchange, number: int) -> _Groups:
    """Tell each piece the groups of its clustered points: the own, and the cores of the halo."""
    records = points.receive(number)
    records = records.take(np.argsort(records["key"]))
    space = PointSpace(records["point"], job.metric)
    group, sizes, is_core = density_clusters(space, job.eps, job.min_pts, Workers())
    del space
    is_own = (records["weight"] > 0) & (group != NOISE)
    told = np.flatnonzero(is_own | is_core)
    out.send(
        number,
        records["piece"][told],
        row=records["row"][told],
        partition=number,
        group=group[told],
        is_core=is_core[told],
        is_own=is_own[told],
    )
    found = _Groups(np.zeros(len(sizes), np.int64), np.full(len(sizes), _NO_KEY))
    np.add.at(found.sizes, group[is_own], records["weight"][is_own].astype(np.int64))
    np.minimum.at(found.first_key, group[is_own], records["key"][is_own])
    return found


def _shared_cores(job: Job, results: Exchange, offsets: Longs, number: int) -> Longs:
    """The distinct pairs of groups that have one of this piece's points as a core."""
    records = results.receive(number)
    group = offsets[records["partition"]] + records["group"]
    row, is_own = records["row"], records["is_own"]
    at_home = np.empty(job.pieces[number].size, np.int64)
    at_home[row[is_own]] = group[is_own]
    pairs = np.unique(at_home[row[~is_own]] * offsets[-1] + group[~is_own])
    return np.column_stack(np.divmod(pairs, offsets[-1]))


def _numbered(groups: list[_Groups], pairs: Longs) -> tuple[Longs, Longs]:
    """Each group's cluster, and each cluster's size: largest first, ties by smallest key."""
    own_sizes, own_keys = map(np.concatenate, zip(*groups, strict=True))
    cluster = components(len(own_sizes), pairs[:, 0], pairs[:, 1])
    count = cluster.max(initial=-1) + 1
    sizes, first_key = np.zeros(count, np.int64), np.full(count, _NO_KEY)
    np.add.at(sizes, cluster, own_sizes)
    np.minimum.at(first_key, cluster, own_keys)
    order = np.lexsort((first_key, -sizes))
    return np.argsort(order)[cluster], sizes[order]


def _write(
    job: Job, results: Exchange, offsets: Longs, labels: Longs, number: int
) -> tuple[int, int]:
    """Write a piece's labels, and count its cores and skipped rows."""
    _, _, (_, leader) = _read(job, number)
    records = results.receive(number)
    records = records.compress(records["is_own"])
    # The last place is for the skipped rows, whose leader is -1.
    label, is_core = np.full(len(leader) + 1, NOISE), np.zeros(len(leader) + 1, np.bool_)
    label[records["row"]] = labels[offsets[records["partition"]] + records["group"]]
    is_core[records["row"]] = records["is_core"]
    label, is_core, skipped = label.take(leader), is_core.take(leader), leader < 0
    job.pieces[number].write(label, is_core, skipped)
    return int(is_core.sum()), int(skipped.sum())
