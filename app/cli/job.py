"""One run of `densigraph cluster`: from the loaded files to the bytes of its output."""

from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa

from densigraph.app.cli import files, labelled, models
from densigraph.app.cli.distance import via_entities, with_distance, with_file_case
from densigraph.app.cli.event_groups import copy_to_first_entity
from densigraph.app.cli.options import fields_of
from densigraph.app.cli.plot import save_plot
from densigraph.app.cli.ranking import is_rankable, ranked_clusters, with_ranking
from densigraph.app.cli.terminal import say
from densigraph.app.pipeline import modes
from densigraph.app.pipeline.beside import beside
from densigraph.app.pipeline.record import Procedure
from densigraph.app.procedures.registry import PROCEDURES
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.naming import free_name
from densigraph.app.schema.settings import Settings
from densigraph.app.service.runner import Runner
from densigraph.app.spaces.config import listed
from densigraph.graph_store.files import detection
from densigraph.graph_store.files.events import Events
from densigraph.graph_store.files.graphs import GraphFormat, graph_pieces, without_empty_columns
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.tables import TableFormat
from densigraph.graph_store.models import SavedModel
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

FIELDS = {name: fields_of(procedure.config) for name, procedure in PROCEDURES.items()}
"""The config keys of each procedure."""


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


def prepare_job(
    procedure: Procedure[Any],
    config: dict[str, Any],
    loaded: list[detection.Loaded],
    options: ReadOptions,
    events: Events | None,
    saved: SavedModel | None,
) -> Job:
    """The files as one graph, and the config with what they suggest for the keys left out."""
    has_via = saved and saved.description["settings"].get("via")
    if has_via and not events and all(file.edges is None for file in loaded):
        raise Refusal(
            "The model follows edges through via nodes, and this input has none. For a table of "
            "events, repeat --entities, which a model does not keep."
        )
    if saved and any(
        file.nodes is not None and "_id" not in file.nodes.column_names for file in loaded
    ):
        say("The rows have no ids, so they are matched with the model's by their numbers.")
    if len(loaded) == 1:
        loaded = [detection.with_row_numbers(loaded[0])]
    transaction = Transaction(Snapshot.empty())
    counts = detection.add_all(transaction, loaded, overwrite=options.overwrite)
    is_as_saved = leaves_it_to_model(config, saved)
    if events:
        keys = saved.description["config"] if saved and is_as_saved else config
        copy_to_first_entity(transaction, listed(keys.get("partitionBy")))
    graph = models.with_model(transaction.snapshot, saved)
    for note in [*(note for file in loaded for note in file.notes), *transaction.notes]:
        say(note)
    if not graph.node_count:
        raise Refusal(f"{loaded[0].path} has no rows to cluster.")
    edges = f" and {counts['edges']:,} edges" if counts["edges"] else ""
    merged = f", after merging {counts['merged']:,} rows by id" if counts["merged"] else ""
    say(f"Read {graph.node_count:,} nodes{edges}{merged}.")
    if events and not is_as_saved:
        config = via_entities(config, FIELDS[procedure.name], graph, events)
    if procedure.name == "auto" or is_as_saved:
        config = with_file_case(config, graph)
    else:
        config = with_distance(config, FIELDS[procedure.name], graph)
    tables = [file for file in loaded if file.nodes is not None]
    rows = [len(file.nodes) for file in loaded if file.nodes is not None]
    is_whole = rows == [graph.node_count + counts["merged"]]
    return Job(procedure, config, graph, tables[0] if is_whole else None, options, events)


def run_job(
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


def output_pieces(
    job: Job, answer: modes.Answer, graph: Snapshot, path: Path, format: detection.Format
) -> Iterator[bytes]:
    """The output file: the whole graph, the input's rows beside their results, or other rows."""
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


def leaves_it_to_model(config: dict[str, Any], saved: SavedModel | None) -> bool:
    """Whether the options leave the clustering to the model."""
    keys = FIELDS["hdbscan"].keys() | FIELDS["dbscan"].keys()
    keys -= {"model", "seedProperty", "limit", "order", "yield"}
    return saved is not None and not keys & config.keys()
