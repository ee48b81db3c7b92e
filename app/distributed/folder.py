"""DBSCAN on a folder of Parquet files, into another: all of it, or nothing."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from uuid import uuid4

import pyarrow as pa

from densigraph.algorithms.models.dbscan import min_pts_for
from densigraph.algorithms.partitions.dbscan import (
    Job,
    Summary,
    bytes_per_point,
    partitioned_dbscan,
)
from densigraph.algorithms.partitions.exchange import Scratch
from densigraph.algorithms.partitions.ranks import Keys, keys_by_id
from densigraph.algorithms.workers import Workers
from densigraph.app.distributed.exchange import ScratchFolder
from densigraph.app.distributed.parquet import Columns, ParquetPiece, files_in, opened, pieces_of
from densigraph.app.distributed.remote import DaskRemote, placement_of
from densigraph.app.pipeline.modes import Answer
from densigraph.app.procedures.dbscan import DbscanConfig, DbscanStats
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Notice
from densigraph.app.schema.settings import Settings
from densigraph.app.spaces.points import read_numbers
from densigraph.graph_store.files import names
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

_KEYS = {"eps", "min_pts", "node_property", "metric", "latitude", "longitude"}
_PARTITION_SIZE = 1 << 20
_IDLE_WORKER_BYTES = 260 << 20
_PAUSE_SHARE = 0.8
"""Of its memory limit: beyond it a Dask worker takes no tasks."""


class FolderStats(DbscanStats):
    partition_count: int
    largest_partition: int
    """In points, with its halo."""


def first_rows(folder: Path) -> Snapshot:
    """The numbers and vectors at the start of the folder, by which to choose coordinates."""
    for path in files_in(folder):
        with opened(path) as file:
            numeric = [field.name for field in file.schema_arrow if _is_numeric(field.type)]
            wanted = [name for name in numeric if name not in names.RESERVED]
            if not wanted:
                raise Refusal("No column holds numbers.")
            for batch in file.iter_batches(10_000, columns=wanted):
                transaction = Transaction(Snapshot.empty())
                transaction.add_nodes(pa.table(batch))
                return transaction.snapshot
    raise Refusal(f"{folder} has no rows to cluster.")


def _is_numeric(type_: pa.DataType) -> bool:
    type_ = getattr(type_, "value_type", type_)
    return bool(
        pa.types.is_integer(type_) or pa.types.is_floating(type_) or pa.types.is_decimal(type_)
    )


def cluster_folder(
    folder: Path,
    output: Path,
    config: DbscanConfig,
    id_column: str | None,
    partition_size: int | None,
    settings: Settings,
    workers: Workers,
) -> Answer:
    """Write each row of `folder` with its label to `output`. Both paths are absolute."""
    started = perf_counter()
    eps, paths = _checked_eps(config), files_in(folder)
    columns = Columns(_widths(config, folder), config.point_metric, _id_column(paths[0], id_column))
    dimensions = sum(columns.coordinates.values())
    most_points = _room_for_a_thread(settings, workers) // bytes_per_point(dimensions)
    size = partition_size or min(_PARTITION_SIZE, most_points * 2 // 3)
    min_pts = min_pts_for(config.min_pts, dimensions, eps_given=True)
    with _staged(output) as (scratch, labelled):
        pieces = [
            piece
            for path in paths
            for piece in pieces_of(path, size, columns, labelled / path.relative_to(folder))
        ]
        keys = _keys(pieces, bool(id_column), scratch, workers.phase("ids", 0, 0.1))
        for parent in {piece.output.parent for piece in pieces}:
            parent.mkdir(parents=True, exist_ok=True)
        metric = config.point_metric
        job = Job(pieces, keys, dimensions, metric, eps, min_pts, size, most_points, scratch)
        summary = partitioned_dbscan(job, workers.phase("clustering", 0.1 * bool(keys.ranks), 1))
        stats = _stats(job, summary)
    notices = []
    if stats.skipped_count:
        message = f"Skipped {stats.skipped_count:,} with a missing or non-finite value."
        notices.append(Notice(code="skippedNodes", message=f"{message} Their labels are null."))
    timed = {"computeTimeMs": round((perf_counter() - started) * 1000, 3)}
    return Answer(None, stats.model_dump() | timed | placement_of(workers), notices)


def _checked_eps(config: DbscanConfig) -> float:
    if others := config.given(*sorted(config.model_fields_set - _KEYS)):
        raise Refusal(
            f"A folder is clustered as it stands, and cannot take {others[0]}. Name its "
            "coordinates with --node-property, or --latitude and --longitude."
        )
    if config.point_metric == "cosine":
        raise Refusal("A folder takes the metrics euclidean, manhattan and haversine.")
    if config.eps is None:
        raise Refusal("A folder needs --eps. To choose one, run kDistance on a dense region.")
    return config.eps


def _widths(config: DbscanConfig, folder: Path) -> dict[str, int]:
    head = first_rows(folder)
    blocks = (read_numbers(head, name, "coordinates", head.id_order) for name in config.coordinates)
    widths = {name: len(block[1]) for name, block in zip(config.coordinates, blocks, strict=True)}
    if config.point_metric == "haversine" and sum(widths.values()) != 2:
        raise Refusal("Latitude and longitude are each one number, not a vector.")
    return widths


def _id_column(path: Path, given: str | None) -> str | None:
    """The column that would give the nodes their ids, were this file the only one."""
    with opened(path) as file:
        present = file.schema_arrow.names
        if given:
            return names.require("idColumn", given, present)
    return "_id" if "_id" in present else names.find("id", present) if given is None else None


def _keys(pieces: list[ParquetPiece], is_named: bool, scratch: Scratch, workers: Workers) -> Keys:
    """A column that is merely called `id` counts only if it tells the rows apart."""
    name = pieces[0].columns.id
    if name and (keys := keys_by_id(pieces, scratch, workers)):
        return keys
    if is_named or name == "_id":
        raise Refusal(
            f"The column {name!r} has empty or repeated values, and the rows of a folder are "
            "never merged. Give each row its own id, or cluster with no id column."
        )
    return Keys.by_row(pieces)


def _room_for_a_thread(settings: Settings, workers: Workers) -> int:
    if not isinstance(workers.remote, DaskRemote):
        return max(settings.memory_budget // workers.threads, 1 << 20)
    rooms = [
        (_PAUSE_SHARE * (machine["memory_limit"] or settings.memory_budget) - _IDLE_WORKER_BYTES)
        / machine["nthreads"]
        for machine in workers.remote.connected(workers).machines.values()
    ]
    if min(rooms) < 8 << 20:
        raise Refusal("A Dask worker has too little memory. Give each 300 MiB, and 100 a thread.")
    return int(min(rooms))


@contextmanager
def _staged(output: Path) -> Iterator[tuple[Scratch, Path]]:
    """A scratch folder, and within it one that becomes `output` if all goes well."""
    scratch = output.with_name(f".{output.name}.{uuid4().hex[:8]}.partial")
    (scratch / "labelled").mkdir(parents=True)
    try:
        yield ScratchFolder(scratch), scratch / "labelled"
        for abandoned in (scratch / "labelled").rglob(".*.partial"):  # by a worker that died
            abandoned.unlink()
        (scratch / "labelled").rename(output)
    finally:
        # Under another name, the folder is out of reach of tasks that have yet to end.
        shutil.rmtree(scratch.rename(scratch.with_suffix(".done")), ignore_errors=True)


def _stats(job: Job, summary: Summary) -> FolderStats:
    node_count = int(job.keys.starts[-1]) - summary.skipped_count
    if not node_count:
        raise Refusal("Every row would be skipped: each has a missing or non-finite coordinate.")
    clustered = int(summary.sizes.sum())
    return FolderStats(
        node_count=node_count,
        skipped_count=summary.skipped_count,
        cluster_count=len(summary.sizes),
        noise_count=node_count - clustered,
        core_count=summary.core_count,
        border_count=clustered - summary.core_count,
        eps=job.eps,
        min_pts=job.min_pts,
        partition_count=len(summary.loads),
        largest_partition=int(summary.loads.max()),
    )
