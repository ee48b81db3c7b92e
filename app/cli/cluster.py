"""`densigraph cluster`: run a procedure on files, with no server."""

from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Annotated, Any, cast

import numpy as np
import orjson
import pyarrow as pa
import typer
from pydantic.fields import FieldInfo

from densigraph.app.cli import files, labelled, models
from densigraph.app.cli.distance import (
    as_options,
    in_options,
    likely_kind,
    reworded,
    via_entities,
    with_distance,
    with_file_case,
)
from densigraph.app.cli.options import Given, fields_of, values_for, with_options
from densigraph.app.cli.plot import PlotFile, check_plot, save_plot
from densigraph.app.cli.ranking import is_rankable, ranked_clusters, show_ranking, with_ranking
from densigraph.app.cli.terminal import say
from densigraph.app.pipeline import modes
from densigraph.app.pipeline.beside import beside
from densigraph.app.pipeline.record import Procedure
from densigraph.app.procedures.registry import PROCEDURES, find_procedure
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.naming import free_name, kebab
from densigraph.app.schema.settings import Settings, load_settings
from densigraph.app.schema.validation import validated
from densigraph.app.service.runner import Runner
from densigraph.graph_store.files import detection
from densigraph.graph_store.files.events import Events
from densigraph.graph_store.files.graphs import (
    GRAPH_MEDIA_TYPES,
    GraphFormat,
    graph_pieces,
    without_empty_columns,
)
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.tables import TableFormat
from densigraph.graph_store.models import SavedModel
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction
from densigraph.progress import progress_bar

_FIELDS = {name: fields_of(procedure.config) for name, procedure in PROCEDURES.items()}
_TUNING_KEYS = (
    *("nodeProperty", "latitude", "longitude", "metric", "transform", "weight", "weightType"),
    *("via", "edgeLabels", "maxDegree", "minClusterSize", "minSamples", "maxClusterSize"),
    *("clusterSelectionMethod", "clusterSelectionEpsilon", "allowSingleCluster"),
)
"""Whoever gives one of these is tuning HDBSCAN, and gets its plain defaults for the rest."""


def _panels() -> dict[str, dict[str, FieldInfo]]:
    """Each config key once, under the names of the procedures that take it."""
    panels: dict[str, dict[str, FieldInfo]] = {}
    for key in dict.fromkeys(key for fields in _FIELDS.values() for key in fields):
        if key == "model":  # here it is a file
            continue
        takers = [name for name, fields in _FIELDS.items() if key in fields]
        title = "all procedures" if len(takers) == len(_FIELDS) else ", ".join(takers)
        panels.setdefault(f"For {title}", {})[key] = _FIELDS[takers[0]][key]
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
        _summarise(procedure, config, answer, as_json)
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
        if (
            kind == "distances"
            and not _is_as_saved(config, saved)
            and "weight" in _FIELDS[procedure.name]
        ):
            config = {"weight": "weight", "weightType": "length"} | config
        job = _prepared(procedure, config, loaded, options, events, saved)
        try:
            answer, graph, ranking = _run(
                job, output_format in GRAPH_MEDIA_TYPES, plot, settings, show
            )
        except Refusal as error:
            raise reworded(error, _FIELDS[procedure.name]) from None
        show("writing", 1.0)
        if model and procedure.writable:  # first, so that no label is out that the model lacks
            models.save_model(model, graph)
        files.save(output, _pieces(job, answer, graph, output, output_format))
    _summarise(procedure, job.config, answer, as_json)
    if ranking:
        show_ranking(ranking)
    if output != files.STANDARD:
        say(f"Wrote {output}")
    if model and procedure.writable:
        say(f"Saved {model}")
    if plot:
        say(f"Drew {plot}")


@dataclass(frozen=True)
class Job:
    """A procedure, ready to run on what the files held."""

    procedure: Procedure[Any]
    config: dict[str, Any]
    graph: Snapshot
    own: detection.Loaded | None
    """The file whose rows the results go beside, if one table holds all the nodes."""
    options: ReadOptions
    events: Events | None


def _default_procedure(given: Given, kind: detection.Kind | None, saved: SavedModel | None) -> str:
    if saved:
        return str(saved.description["procedure"])
    is_tuned = any(given.get(f"{key}_") is not None for key in _TUNING_KEYS)
    return "hdbscan" if is_tuned or kind == "distances" else "auto"


def _config(procedure: Procedure[Any], given: Given) -> dict[str, Any]:
    fields = _FIELDS[procedure.name]
    for other, theirs in _FIELDS.items():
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
    if "model" not in _FIELDS[procedure.name]:
        raise Refusal(f"--model is not an option of {procedure.name}.")
    if path == files.STANDARD or path.resolve() in map(Path.resolve, others):
        raise Refusal("--model needs a file of its own.")
    if not procedure.writable:
        models.require_model(path)
    elif {"limit", "order"} & config.keys():
        raise Refusal("With --model every row is written, so leave out --limit and --order.")
    else:
        files.check_destination(path)


def _is_as_saved(config: dict[str, Any], saved: SavedModel | None) -> bool:
    """Whether the options leave the clustering to the model."""
    keys = _FIELDS["hdbscan"].keys() | _FIELDS["dbscan"].keys()
    keys -= {"model", "seedProperty", "limit", "order", "yield"}
    return saved is not None and not keys & config.keys()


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


def _prepared(
    procedure: Procedure[Any],
    config: dict[str, Any],
    loaded: list[detection.Loaded],
    options: ReadOptions,
    events: Events | None,
    saved: SavedModel | None,
) -> Job:
    if saved and any(
        file.nodes is not None and "_id" not in file.nodes.column_names for file in loaded
    ):
        say("The rows have no ids, so they are matched with the model's by their numbers.")
    if len(loaded) == 1:
        loaded = [detection.with_row_numbers(loaded[0])]
    transaction = Transaction(Snapshot.empty())
    counts = detection.add_all(transaction, loaded, overwrite=options.overwrite)
    graph = models.with_model(transaction.snapshot, saved)
    for note in [*(note for file in loaded for note in file.notes), *transaction.notes]:
        say(note)
    if not graph.node_count:
        raise Refusal(f"{loaded[0].path} has no rows to cluster.")
    edges = f" and {counts['edges']:,} edges" if counts["edges"] else ""
    merged = f", after merging {counts['merged']:,} rows by id" if counts["merged"] else ""
    say(f"Read {graph.node_count:,} nodes{edges}{merged}.")
    is_as_saved = _is_as_saved(config, saved)
    if events and not is_as_saved:
        config = via_entities(config, _FIELDS[procedure.name], graph, events)
    if procedure.name == "auto" or is_as_saved:
        config = with_file_case(config, graph)
    else:
        config = with_distance(config, _FIELDS[procedure.name], graph)
    tables = [file for file in loaded if file.nodes is not None]
    rows = [len(file.nodes) for file in loaded if file.nodes is not None]
    is_whole = rows == [graph.node_count + counts["merged"]]
    return Job(procedure, config, graph, tables[0] if is_whole else None, options, events)


def _run(
    job: Job,
    into_graph: bool,
    plot: Path | None,
    settings: Settings,
    show: Callable[[str, float], None],
) -> tuple[modes.Answer, Snapshot, pa.Table | None]:
    """The answer; the graph, with the results as properties if `into_graph`; and for events, the
    clusters in order of strength.

    The picture is drawn here, while the pool runs and the cache holds the run's work.
    """
    procedure = job.procedure
    config = modes.parse_config(procedure, "run", job.config)
    wanted = config.yield_ or [column.name for column in procedure.columns if column.default]
    is_written = into_graph or bool(procedure.writable and "model" in job.config)
    if is_written:
        columns = [name for name in wanted if name in procedure.writable]
        db = {name: free_name(name, job.graph.node_types) for name in columns}
        config = modes.parse_config(procedure, "write", job.config | {"db": db})
    elif procedure.writable:
        config = config.model_copy(update={"yield_": ["nodeId", *wanted]})
    transaction, mode = Transaction(job.graph), "write" if is_written else "run"
    with closing(Runner(settings)) as runner:
        workers = runner.workers(show)
        answer = runner.call(
            job.graph, procedure, mode, config, workers, lambda: nullcontext(transaction)
        )
        fit_config = _fit_config(job, transaction.snapshot)
        if plot:
            save_plot(plot, procedure.name, fit_config, job.graph, runner, workers)
        if is_written and not into_graph:
            answer = answer._replace(table=_written_rows(transaction.snapshot, db))
        ranking = None
        if job.events and answer.table and is_rankable(procedure, job.config | fit_config):
            used = answer.stats.get("config", fit_config)
            ranking = ranked_clusters(answer.table, job.graph, used, runner, workers)
            answer = answer._replace(table=with_ranking(answer.table, ranking))
    return answer, transaction.snapshot, ranking


def _fit_config(job: Job, graph: Snapshot) -> dict[str, Any]:
    """The job's config, or if it has a model, the one that this was fitted with."""
    saved = graph.models.get(models.NAME)
    return dict(saved.description["config"]) if saved else job.config


def _written_rows(graph: Snapshot, properties: dict[str, str]) -> pa.Table:
    """What a write with a model stored, as the rows of a run."""
    ids = graph.model(models.NAME).arrays["nodeIds"]
    rows = np.sort(graph.rows_of(ids))
    columns = {
        column: graph.node_property(name, rows) if name in graph.node_types else pa.nulls(len(rows))
        for column, name in properties.items()
    }
    return pa.table({"nodeId": graph.node_ids.take(rows), **columns})


def _pieces(
    job: Job, answer: modes.Answer, graph: Snapshot, path: Path, format: detection.Format
) -> Iterator[bytes]:
    if answer.table is None:
        return graph_pieces(graph.nodes, graph.edges, cast(GraphFormat, format))
    format = cast(TableFormat, format)
    if not job.procedure.writable:  # its rows are not nodes
        return files.table_pieces(answer.table, path, format)
    is_ranked = "strength" in answer.table.column_names
    keep_order = not is_ranked and not {"limit", "order"} & job.config.keys()
    sheet = job.own and job.own.sheet
    if sheet and job.own and job.own.nodes is not None:
        is_one_each = len(sheet.table) == graph.node_count
        own, ids = sheet.table, graph.node_ids if is_one_each else job.own.nodes["_id"]
    elif job.events and _fit_config(job, graph).get("nodeLabels") == [job.events.entities[0].label]:
        own, ids = labelled.entity_rows(graph, job.events.entities[0], job.options)
    else:
        own, ids = without_empty_columns(graph.nodes), graph.node_ids
    table = beside(own, ids.cast(pa.string()), answer.table, keep_order=keep_order)
    if sheet and sheet.delimiter:
        return labelled.pieces_like(sheet, job.options, table, path, format)
    return files.table_pieces(table, path, format)


def _summarise(
    procedure: Procedure[Any], config: dict[str, Any], answer: modes.Answer, as_json: bool
) -> None:
    stats = dict(answer.stats)
    chosen = stats.pop("config") if procedure.name == "auto" else None
    if chosen:
        fields = _FIELDS["hdbscan"]
        needed = {key: value for key, value in chosen.items() if value != fields[key].default}
        say(f"Chose -p hdbscan {as_options(needed)}".rstrip())
    if as_json:
        notices = [notice.model_dump() for notice in answer.notices]
        print(orjson.dumps(stats | {"notices": notices, "config": chosen or config}).decode())
        return
    say(f"\n{procedure.name}")
    stats.pop("groups", None)  # too long for a line, and --json has it
    lines = {kebab(key).replace("-", " "): value for key, value in stats.items()}
    if changes := stats.get("changes"):
        counts = (f"{count:,} {change}" for change, count in changes.items() if count)
        lines["changes"] = ", ".join(counts) or None
    if answer.table and procedure.writable and "cluster" in answer.table.column_names:
        clusters = answer.table["cluster"].to_numpy()
        sizes = -np.sort(-np.unique(clusters[clusters >= 0], return_counts=True)[1])
        if len(sizes) and "limit" not in config:
            lines["cluster sizes"] = " ".join(map(str, sizes[:10])) + " …" * (len(sizes) > 10)
    width = max(map(len, lines))
    for name, value in lines.items():
        if value is not None:
            say(f"  {name:{width}}  {_shown(value)}")
    for notice in answer.notices:
        say(f"\nNotice: {in_options(notice.message, _FIELDS[procedure.name])}")
    say("")


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.6g}"
    return f"{value:,}" if type(value) is int else str(value)[:200]
