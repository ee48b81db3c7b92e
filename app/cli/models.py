"""A model as a file: `densigraph predict`, `densigraph explain`, and `--model` for `cluster`."""

from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, cast

import pyarrow as pa
import pyarrow.compute as pc
import typer

from densigraph.app.cli import files, labelled
from densigraph.app.cli.options import fields_of, values_for, with_options
from densigraph.app.cli.terminal import say
from densigraph.app.models.saving import is_of_graph, saved_properties
from densigraph.app.pipeline.modes import Answer, parse_config
from densigraph.app.pipeline.record import Procedure
from densigraph.app.procedures.explain import EXPLAIN
from densigraph.app.procedures.predict import (
    PREDICT,
    PredictConfig,
    suggesting_entities,
    with_table,
)
from densigraph.app.schema.errors import NotFound, Refusal
from densigraph.app.schema.models import Config
from densigraph.app.schema.naming import free_name
from densigraph.app.schema.settings import load_settings
from densigraph.app.schema.validation import validated
from densigraph.app.service.runner import Runner
from densigraph.graph_store.files import names
from densigraph.graph_store.files.atomic import written_whole
from densigraph.graph_store.files.detection import Kind, Loaded
from densigraph.graph_store.files.events import Entity
from densigraph.graph_store.files.graphs import GRAPH_MEDIA_TYPES
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.tables import TableFormat
from densigraph.graph_store.models import SavedModel
from densigraph.graph_store.snapshot import Snapshot
from densigraph.model_file import read_model, write_model

NAME = "file"
"""What the file's model is called while a command runs."""

_ModelFile = Annotated[
    Path, typer.Option(metavar="FILE", help="What `densigraph cluster --model` saved.")
]
_Output = Annotated[
    Path, typer.Option("--output", "-o", help="A table, by its suffix. - is standard output.")
]
_PREDICT_KEYS = {key: fields_of(PredictConfig)[key] for key in ("yield", "assignNoise")}


def require_model(path: Path) -> None:
    if not path.exists():
        raise NotFound(
            f"There is no model {path}. Save one with: densigraph cluster FILE --model {path}"
        )


def load_model(path: Path) -> SavedModel:
    require_model(path)
    return SavedModel(*read_model(path, "command"))


def save_model(path: Path, graph: Snapshot) -> None:
    """Write the graph's model. If this fails, what was there is unchanged."""
    model = graph.model(NAME)
    with written_whole(path.resolve()) as draft:
        write_model(draft, "command", model.description, model.arrays)


def with_model(graph: Snapshot, model: SavedModel | None) -> Snapshot:
    return replace(graph, models={NAME: model}) if model else graph


@with_options([("Scoring", _PREDICT_KEYS), ("Reading", fields_of(ReadOptions))])
def predict(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="A table of new rows; or of new nodes' edges, if the model follows edges.",
        ),
    ],
    model: _ModelFile,
    output: _Output = files.STANDARD,
    format: files.InputFormat = None,
    entities: files.Entities = None,
    threads: Annotated[int | None, typer.Option(min=1, show_default="the usable cores")] = None,
    **given: Any,
) -> None:
    """Label new rows or nodes by a saved model, which does not change."""
    saved, table_format = load_model(model), _table_format(output, [path, model])
    options = validated(ReadOptions, values_for(fields_of(ReadOptions), given))
    config = parse_config(
        PREDICT, "run", values_for(_PREDICT_KEYS, given) | {"model": NAME, "nodes": []}
    )
    assert isinstance(config, PredictConfig)
    key: Kind = "edges" if is_of_graph(saved) else "nodes"
    events = files.events_of(entities, None, None)
    if events and key == "nodes":
        raise Refusal("--entities makes a graph, and this model measures between coordinates.")
    with nullcontext() if events else suggesting_entities(saved, "--entities"):
        [file] = files.load_all([path], format, events or key, options, merge=False)
    table = file.edges if key == "edges" else file.nodes
    if table is None:
        raise Refusal(f"{path} has no {key}.")
    for note in file.notes:
        say(note)
    table = _in_the_model_s_case(table, saved)
    answer = _call(PREDICT, with_table(config, key, table, saved), saved, threads)
    if events and answer.table is not None:
        answer = answer._replace(table=_with_own_ids(answer.table, events.entities[0], options))
    files.save(
        output, _beside(file if key == "nodes" else None, answer, options, output, table_format)
    )
    say("Labelled {pointCount:,}, of which {noiseCount:,} as noise.".format_map(answer.stats))


def explain(
    node: Annotated[str, typer.Argument(metavar="ID", help="The id of a node of the fit.")],
    model: _ModelFile,
    output: _Output = files.STANDARD,
) -> None:
    """Show the chain of links that ties a node to its cluster in a saved model."""
    saved, table_format = load_model(model), _table_format(output, [model])
    answer = _call(
        EXPLAIN, parse_config(EXPLAIN, "run", {"model": NAME, "nodeId": node}), saved, None
    )
    files.save(output, files.table_pieces(answer.table, output, table_format))


def _table_format(output: Path, inputs: list[Path]) -> TableFormat:
    files.check_destination(output, inputs)
    format = files.output_format(output)
    if format in GRAPH_MEDIA_TYPES:
        raise Refusal(f"{output} could not hold these rows. Write a table.")
    return cast(TableFormat, format)


def _in_the_model_s_case(table: pa.Table, saved: SavedModel) -> pa.Table:
    """The table with its columns' names in the letter case that the fit's file had them in."""
    weight = saved.description["settings"].get("weight")
    wanted = [weight] if weight else saved_properties(saved)
    own = table.column_names
    renamed = {names.find(name, own): name for name in wanted if name not in own}
    return table.rename_columns([renamed.get(name, name) for name in own])


def _with_own_ids(results: pa.Table, entity: Entity, options: ReadOptions) -> pa.Table:
    """The results with their ids as the events had them, which is how `cluster` writes them."""
    if "nodeId" not in results.column_names:
        return results
    ids, prefix = results["nodeId"], entity.prefix(options)
    own = pc.if_else(pc.starts_with(ids, prefix), pc.utf8_slice_codeunits(ids, len(prefix)), ids)
    results = results.drop_columns("nodeId")
    return results.add_column(0, free_name(entity.column, results.column_names), own)


def _call(
    procedure: Procedure[Any], config: Config, saved: SavedModel, threads: int | None
) -> Answer:
    with closing(Runner(load_settings(threads=threads))) as runner:
        graph = with_model(Snapshot.empty(), saved)
        answer = runner.call(graph, procedure, "run", config, runner.workers())
    for notice in answer.notices:
        say(f"Notice: {notice.message}")
    return answer


def _beside(
    file: Loaded | None, answer: Answer, options: ReadOptions, output: Path, format: TableFormat
) -> Iterator[bytes]:
    """The file's own rows with the results beside them, or else the results alone."""
    results, sheet = answer.table, file and file.sheet
    assert results is not None
    if not sheet or len(sheet.table) != len(results):
        return files.table_pieces(results, output, format)
    table = sheet.table
    for name in results.column_names:
        if name not in ("index", "nodeId"):
            table = table.append_column(free_name(name, table.column_names), results[name])
    if sheet.delimiter:
        return labelled.pieces_like(sheet, options, table, output, format)
    return files.table_pieces(table, output, format)
