"""`densigraph cluster FOLDER`: DBSCAN on more Parquet than memory holds."""

import os
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any, cast

from densigraph.app.cli import files
from densigraph.app.cli.distance import with_distance
from densigraph.app.cli.options import fields_of
from densigraph.app.distributed.folder import cluster_folder, first_rows
from densigraph.app.distributed.remote import with_remote
from densigraph.app.pipeline import modes
from densigraph.app.pipeline.record import Procedure
from densigraph.app.procedures.dbscan import DBSCAN, DbscanConfig
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.settings import Settings
from densigraph.app.service.runner import Runner
from densigraph.graph_store.files import detection
from densigraph.graph_store.files.options import ReadOptions
from densigraph.progress import progress_bar


def run_on_folder(
    paths: list[Path],
    procedure: Procedure[Any],
    config: dict[str, Any],
    options: ReadOptions,
    output: Path | None,
    partition_size: int | None,
    settings: Settings,
) -> tuple[modes.Answer, dict[str, Any], Path]:
    """The answer, the config with what was chosen for the user, and the folder written."""
    if len(paths) > 1 or procedure.name != DBSCAN.name:
        raise Refusal("A folder of Parquet files is clustered by itself, with --procedure dbscan.")
    folder = paths[0].resolve()
    output = output or _default_output(folder)
    _check_destination(output, folder)
    config = with_distance(config, fields_of(DbscanConfig), first_rows(folder))
    parsed = cast(DbscanConfig, modes.parse_config(DBSCAN, "run", config))
    settings = settings.model_copy(update={"dask_min_seconds": 0})  # the workers read the files
    with (
        progress_bar() as show,
        closing(Runner(settings)) as runner,
        with_remote(runner.workers(show), settings) as workers,
    ):
        answer = cluster_folder(
            folder, output.resolve(), parsed, options.id_column, partition_size, settings, workers
        )
    return answer, config, output


def _default_output(folder: Path) -> Path:
    names = (Path(f"{folder.name}.dbscan{f'-{number}' * (number > 1)}") for number in count(1))
    return next(name for name in names if not name.exists())


def _check_destination(output: Path, folder: Path) -> None:
    if output == files.STANDARD or detection.format_of(output) not in (None, "parquet"):
        raise Refusal("The labels of a folder go to a folder of Parquet files: --output FOLDER.")
    if output.resolve().is_relative_to(folder):
        raise Refusal(f"{output} would lie within the input. Name another with --output.")
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise Refusal(f"{output} exists, and is never overwritten. Name a new folder.")
    if not os.access(output.resolve().parent, os.W_OK):
        raise Refusal(f"{output} cannot be written: it is not in a writable folder.")
