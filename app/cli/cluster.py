"""`densigraph cluster`: run a procedure on files, with no server."""

from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic.fields import FieldInfo

from densigraph.app.cli import files, models
from densigraph.app.cli.distance import likely_kind, reworded
from densigraph.app.cli.job import FIELDS, leaves_it_to_model, output_pieces, prepare_job, run_job
from densigraph.app.cli.options import Given, fields_of, values_for, with_options
from densigraph.app.cli.plot import PlotFile, check_plot
from densigraph.app.cli.ranking import show_ranking
from densigraph.app.cli.summary import summarise
from densigraph.app.cli.terminal import say
from densigraph.app.pipeline.record import Procedure
from densigraph.app.procedures.registry import PROCEDURES, find_procedure
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.naming import kebab
from densigraph.app.schema.settings import load_settings
from densigraph.app.schema.validation import validated
from densigraph.graph_store.files import detection
from densigraph.graph_store.files.graphs import GRAPH_MEDIA_TYPES
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.models import SavedModel
from densigraph.progress import progress_bar

_TUNING_KEYS = (
    *("nodeProperty", "latitude", "longitude", "metric", "transform", "weight", "weightType"),
    *("via", "edgeLabels", "maxDegree", "minClusterSize", "minSamples", "maxClusterSize"),
    *("clusterSelectionMethod", "clusterSelectionEpsilon", "allowSingleCluster"),
)
"""Whoever gives one of these is tuning HDBSCAN, and gets its plain defaults for the rest."""


def _panels() -> dict[str, dict[str, FieldInfo]]:
    """Each config key once, under the names of the procedures that take it."""
    panels: dict[str, dict[str, FieldInfo]] = {}
    for key in dict.fromkeys(key for fields in FIELDS.values() for key in fields):
        if key == "model":  # here it is a file
            continue
        takers = [name for name, fields in FIELDS.items() if key in fields]
        title = "all procedures" if len(takers) == len(FIELDS) else ", ".join(takers)
        panels.setdefault(f"For {title}", {})[key] = FIELDS[takers[0]][key]
    return panels


@with_options([*_panels().items(), ("Reading", fields_of(ReadOptions))])
def cluster(
    paths: files.Inputs,
    name: Annotated[
        str | None,
        typer.Option(
            "--procedure",
            "-p",
            metavar="NAME",
            help=", ".join(PROCEDURES),
            show_default="auto, or hdbscan if you give its distance or sizes",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="A table or a graph file, by its suffix. - is standard output.",
            show_default="FILE.hdbscan.csv, here",
        ),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Save the fit here. If the file exists, clusters keep their ids, and with no "
            "other option of the clustering its own are used again.",
        ),
    ] = None,
    plot: PlotFile = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the summary as JSON, on standard output.")
    ] = False,
    format: files.InputFormat = None,
    kind: files.InputKind = None,
    entities: files.Entities = None,
    key: files.EventKey = None,
    threads: Annotated[int | None, typer.Option(min=1, show_default="the usable cores")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler: tcp://HOST:PORT.")
    ] = None,
    partition_size: Annotated[
        int | None,
        typer.Option(min=16, help="For a folder: points at a time.", show_default="by memory"),
    ] = None,
    **given: Any,
) -> None:
    """Cluster a table, an edge list or a graph file, and write it out with the labels.

    The options are those of the API. Write a list as x,y,z and anything nested as JSON.

    With dbscan, FILE may be a folder of Parquet files that is larger than memory.
    """
    saved = models.load_model(model) if model and model.exists() else None
    procedure = find_procedure(
        name or given.pop("algorithm_", None) or _default_procedure(given, kind, saved)
    )
    config = _config(procedure, given)
    if model:
        _check_model_file(model, procedure, config, [*paths, *filter(None, (output, plot))])
        config["model"] = models.NAME
    options = validated(ReadOptions, values_for(fields_of(ReadOptions), given))
    settings = load_settings(threads=threads, dask_scheduler=scheduler)
    if any(path.is_dir() for path in paths):
        from densigraph.app.cli.folder import run_on_folder

        if plot or model:
            option = "--plot" if plot else "--model"
            raise Refusal(f"{option} needs all points in memory, and so takes no folder.")
        answer, config, output = run_on_folder(
            paths, procedure, config, options, output, partition_size, settings
        )
        summarise(procedure, config, answer, as_json)
        say(f"Wrote {output}")
        return
    if as_json and output == files.STANDARD:
        raise Refusal("--json and --output - both need standard output. Write the rows to a file.")
    output = output or _default_output(paths[0], procedure)
    files.check_destination(output, paths)
    output_format = _output_format(output, procedure)
    if plot:
        check_plot(plot, procedure.name, paths)
    with progress_bar() as show:
        events = files.events_of(entities, key, kind)
        loaded = files.load_all(
            paths, format, events or kind, options, merge=len(paths) > 1, likely=likely_kind(config)
        )
        takes_weight = "weight" in FIELDS[procedure.name]
        if kind == "distances" and takes_weight and not leaves_it_to_model(config, saved):
            config = {"weight": "weight", "weightType": "length"} | config
        job = prepare_job(procedure, config, loaded, options, events, saved)
        try:
            answer, graph, ranking = run_job(
                job, output_format in GRAPH_MEDIA_TYPES, plot, settings, show
            )
        except Refusal as error:
            raise reworded(error, FIELDS[procedure.name]) from None
        show("writing", 1.0)
        if model and procedure.writable:  # first, so that no label is out that the model lacks
            models.save_model(model, graph)
        files.save(output, output_pieces(job, answer, graph, output, output_format))
    summarise(procedure, job.config, answer, as_json)
    if ranking:
        show_ranking(ranking)
    if output != files.STANDARD:
        say(f"Wrote {output}")
    if model and procedure.writable:
        say(f"Saved {model}")
    if plot:
        say(f"Drew {plot}")


def _default_procedure(given: Given, kind: detection.Kind | None, saved: SavedModel | None) -> str:
    if saved:
        return str(saved.description["procedure"])
    is_tuned = any(given.get(f"{key}_") is not None for key in _TUNING_KEYS)
    return "hdbscan" if is_tuned or kind == "distances" else "auto"


def _config(procedure: Procedure[Any], given: Given) -> dict[str, Any]:
    fields = FIELDS[procedure.name]
    for other, theirs in FIELDS.items():
        for key in theirs.keys() - fields.keys():
            if given.get(f"{key}_") is not None:
                raise Refusal(
                    f"--{kebab(key)} is not an option of {procedure.name}. "
                    f"It is one of {other}: add --procedure {other}."
                )
    return values_for(fields, given)


def _check_model_file(
    path: Path, procedure: Procedure[Any], config: dict[str, Any], others: list[Path]
) -> None:
    if "model" not in FIELDS[procedure.name]:
        raise Refusal(f"--model is not an option of {procedure.name}.")
    if path == files.STANDARD or path.resolve() in map(Path.resolve, others):
        raise Refusal("--model needs a file of its own.")
    if not procedure.writable:
        models.require_model(path)
    elif {"limit", "order"} & config.keys():
        raise Refusal("With --model every row is written, so leave out --limit and --order.")
    else:
        files.check_destination(path)


def _default_output(path: Path, procedure: Procedure[Any]) -> Path:
    """A name that no file here has."""
    if path == files.STANDARD:
        return path
    algorithm = "hdbscan" if procedure.name == "auto" else procedure.name
    stem = f"{Path(path.name.removesuffix('.gz').removesuffix('.zip')).stem}.{algorithm}"
    names = (Path(f"{stem}{f'-{number}' * (number > 1)}.csv") for number in count(1))
    return next(name for name in names if not name.exists())


def _output_format(output: Path, procedure: Procedure[Any]) -> detection.Format:
    format = files.output_format(output)
    if format == "edge-list" or (format in GRAPH_MEDIA_TYPES and not procedure.writable):
        raise Refusal(f"{output} could not hold the results of {procedure.name}. Write a table.")
    return format
