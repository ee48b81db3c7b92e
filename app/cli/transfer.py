"""`densigraph import` and `export`: on the data folder, or through the server that has it."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, cast

import pyarrow as pa
import typer

from densigraph.app.cli import files
from densigraph.app.cli.options import fields_of, values_for, with_options
from densigraph.app.cli.remote import Remote
from densigraph.app.cli.terminal import say
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.settings import load_settings
from densigraph.app.schema.validation import validated
from densigraph.graph_store.errors import FolderUnusable
from densigraph.graph_store.files import detection
from densigraph.graph_store.files.graphs import (
    GRAPH_MEDIA_TYPES,
    graph_pieces,
    without_empty_columns,
)
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.tables import TableFormat
from densigraph.graph_store.files.writers import write_table
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.store import Store
from densigraph.graph_store.transaction import Transaction

Graph = Annotated[str, typer.Argument(help="The graph's name.")]
DataDir = Annotated[
    Path | None, typer.Option(help="Where the graphs are kept.", show_default="your data folder")
]
Url = Annotated[
    str | None,
    typer.Option(
        help="A server to use in place of the data folder. Its key is DENSIGRAPH_API_KEY.",
        show_default="DENSIGRAPH_URL",
    ),
]


@with_options([("Reading", fields_of(ReadOptions))])
def import_files(
    graph: Graph,
    paths: files.Inputs,
    format: files.InputFormat = None,
    kind: files.InputKind = None,
    entities: files.Entities = None,
    key: files.EventKey = None,
    data_dir: DataDir = None,
    url: Url = None,
    **given: Any,
) -> None:
    """Add files to a graph, which is created if need be. Nodes merge on their ids."""
    options = validated(ReadOptions, values_for(fields_of(ReadOptions), given))
    loaded = files.load_all(paths, format, files.events_of(entities, key, kind) or kind, options)
    with _opened(graph, data_dir, url) as (place, where):
        if isinstance(place, Remote):
            told = {"entities": entities, "key": key, "kind": kind}
            counts, notes = _send(place, loaded, options, told)
        else:
            counts, notes = _store(place, graph, loaded, options)
    for note in [*(note for file in loaded for note in file.notes), *notes]:
        say(note)
    merged = f", and merged {counts['merged']:,} rows into nodes with their ids"
    say(
        f"Added {counts['nodes']:,} nodes and {counts['edges']:,} edges to {graph!r} {where}"
        f"{merged if counts['merged'] and not entities else ''}."
    )


def _store(
    store: Store, graph: str, loaded: list[detection.Loaded], options: ReadOptions
) -> tuple[Counter[str], list[str]]:
    """The counts of what was added, and the store's notes."""
    is_new = store.create(graph)
    try:
        with store.write(graph) as transaction:
            counts = detection.add_all(transaction, loaded, overwrite=options.overwrite)
            return counts, transaction.notes
    except BaseException:
        if is_new:
            store.drop(graph)
        raise


def _send(
    remote: Remote, loaded: list[detection.Loaded], options: ReadOptions, told: dict[str, Any]
) -> tuple[Counter[str], list[str]]:
    """A request for each file. They are tried here first, so that a bad one stops them all."""
    detection.add_all(Transaction(Snapshot.empty()), loaded, overwrite=options.overwrite)
    remote.request("PUT")
    counts: Counter[str] = Counter()
    notes = []
    ordered = sorted(loaded, key=lambda file: file.nodes is None)
    for done, file in enumerate(ordered):
        route, query, body = _request_for(file, options, told)
        query = {name: value for name, value in query.items() if value is not None}
        try:
            answer = remote.request("POST", f"/{route}", params=query, content=body).json()
        except Refusal as error:
            added = ", ".join(str(earlier.path) for earlier in ordered[:done]) or "Nothing"
            raise Refusal(f"{file.path}: {error} {added} had been added before it.") from None
        nodes, edges = (answer, {}) if route == "nodes" else (answer["nodes"], answer["edges"])
        counts.update(
            nodes=nodes.get("created", 0) + edges.get("nodesCreated", 0),
            merged=nodes.get("merged", 0),
            edges=edges.get("created", 0),
        )
        messages = (notice["message"] for notice in answer["notices"])
        notes += [text for text in messages if f"{file.path.name}: {text}" not in file.notes]
    return counts, notes


def _request_for(
    file: detection.Loaded, options: ReadOptions, told: dict[str, Any]
) -> tuple[str, dict[str, Any], bytes | Iterator[bytes]]:
    """The route, query and body. A file of both nodes and edges goes whole, to be one write."""
    query = options.model_dump(by_alias=True, exclude_defaults=True)
    if told["entities"]:
        return "events", query | told | {"format": file.format}, file.data
    if file.edges is None:
        query = {
            "format": "arrow",
            "idColumn": "",
            "geometryColumn": "",
            "overwrite": options.overwrite,
        }
        return "nodes", query, write_table(file.nodes, "arrow")
    if file.nodes is None:
        query = {name: query.get(name) for name in ("idColumn", "idPrefix", "fromLabel", "toLabel")}
        return (
            "files",
            query | {"name": "edges.arrow", "kind": "edges"},
            write_table(file.edges, "arrow"),
        )
    if file.format in GRAPH_MEDIA_TYPES:
        return "import", query | {"format": file.format}, file.data
    name = f"table.{detection.SUFFIXES[file.format].split()[0]}"
    return "files", query | told | {"name": name}, file.data


def export_file(
    graph: Graph,
    path: Annotated[Path, typer.Argument(metavar="FILE", help="- is standard output.")],
    format: Annotated[
        detection.Format | None,
        typer.Option(metavar="FORMAT", help="The file's format.", show_default="by suffix"),
    ] = None,
    edges: Annotated[
        bool, typer.Option("--edges", help="For a table: the edges, not the nodes.")
    ] = False,
    data_dir: DataDir = None,
    url: Url = None,
) -> None:
    """Write a graph to a graph file, or its nodes or edges to a table."""
    by_suffix: dict[str, detection.Format] = {"json": "node-link", "txt": "edge-list"}
    format = format or by_suffix.get(detection.suffix_of(path)) or files.output_format(path)
    files.check_destination(path)
    if data_dir and not data_dir.is_dir():
        raise Refusal(f"There is no data folder {data_dir}.")
    with _opened(graph, data_dir, url) as (place, where):
        if isinstance(place, Remote) and format in GRAPH_MEDIA_TYPES:
            with place.stream("GET", "/export", params={"format": format}) as response:
                files.save(path, response.iter_bytes())
        elif isinstance(place, Store) and format in GRAPH_MEDIA_TYPES:
            snapshot = place.snapshot(graph)
            files.save(path, graph_pieces(snapshot.nodes, snapshot.edges, format))
        else:
            table = without_empty_columns(_rows(place, graph, "edges" if edges else "nodes"))
            files.save(path, files.table_pieces(table, path, cast(TableFormat, format)))
    if path != files.STANDARD:
        say(f"Wrote {path} from {graph!r} {where}.")


def _rows(place: Store | Remote, graph: str, kind: Literal["nodes", "edges"]) -> pa.Table:
    if isinstance(place, Store):
        return getattr(place.snapshot(graph), kind)
    answer = place.request("GET", f"/{kind}", params={"format": "arrow"})
    return pa.ipc.open_stream(answer.content).read_all()


@contextmanager
def _opened(
    graph: str, data_dir: Path | None, url: str | None
) -> Iterator[tuple[Store | Remote, str]]:
    """The store, or the server that is named or that holds the folder; and words for which."""
    if url and data_dir:
        raise Refusal("Give --url or --data-dir, not both.")
    if not data_dir:
        url = url or os.environ.get("DENSIGRAPH_URL")
    if not url:
        folder = load_settings(data_dir=data_dir).data_dir
        try:
            store = Store(folder)
        except FolderUnusable as error:
            is_held = getattr(error.__cause__, "sqlite_errorname", "") == "SQLITE_BUSY"
            if not is_held or not (folder / "url").exists():
                raise
            url = (folder / "url").read_text().strip()
        else:
            with closing(store):
                yield store, f"in {folder}"
            return
    yield Remote(url, graph), f"at {url}"
