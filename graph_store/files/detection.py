"""What a named file holds: its format, and whether its rows are nodes or edges."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import adding, shape
from densigraph.graph_store.files.events import Events, read_events
from densigraph.graph_store.files.graphs import GRAPH_MEDIA_TYPES, GraphFormat, read_graph
from densigraph.graph_store.files.json_files import json_format
from densigraph.graph_store.files.kinds import Kind as Kind
from densigraph.graph_store.files.kinds import ends_come_first, kind_of, matrix_graph
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.sheet import Sheet
from densigraph.graph_store.files.source import utf8
from densigraph.graph_store.files.tables import ReadableFormat, read_sheet
from densigraph.graph_store.merging import Replace
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

Format = Literal[ReadableFormat, GraphFormat]

SUFFIXES: dict[Format, str] = {
    "csv": "csv tsv tab txt dat data",
    "json": "json",
    "ndjson": "ndjson jsonl",
    "parquet": "parquet pq geoparquet",
    "arrow": "arrow arrows feather ipc",
    "xlsx": "xlsx xlsm",
    "geojson": "geojson geojsonl geojsons",
    "graphml": "graphml xml",
    "gml": "gml",
    "gexf": "gexf",
    "edge-list": "edges edgelist el cedge ncol cites mtx",
}
_STARTS: dict[Format, bytes] = {
    "parquet": rb"PAR1\x15",
    "arrow": rb"ARROW1\0|\xff{4}",
    "npy": rb"\x93NUMPY|PK\x03\x04.{26}[^/]{1,100}?\.npy",
    "xlsx": rb"PK\x03\x04.{26}(\[Content_Types|_rels/|docProps/|xl/)",
    "graphml": rb"(\xef\xbb\xbf)?\s*(<[?!].*)?<graphml\b",
    "gexf": rb"(\xef\xbb\xbf)?\s*(<[?!].*)?<gexf\b",
    "json": rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"',
}
"""How files start, for those whose names do not say their format."""


class Loaded(NamedTuple):
    """What one file holds."""

    path: Path
    format: Format
    data: bytes
    nodes: pa.Table | None = None
    edges: pa.Table | None = None
    sheet: Sheet | None = None
    """The user's own table, if its rows are nodes."""

    @property
    def notes(self) -> list[str]:
        tables = [table for table in (self.nodes, self.edges) if table is not None]
        return [f"{self.path.name}: {note}" for table in tables for note in adding.notes_of(table)]


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz").removesuffix(".zip")).suffix[1:]


def format_of(path: Path) -> Format | None:
    suffix = suffix_of(path)
    return next((format for format, known in SUFFIXES.items() if suffix in known.split()), None)


def parse(
    path: Path,
    data: bytes,
    format: Format | None,
    kind: Kind | None,
    options: ReadOptions,
    *,
    merge: bool,
    likely: Kind | None = None,
) -> Loaded:
    """What the `data` of a file of that name holds.

    Unless `merge`, a column that is merely called `id` need not be distinct. `likely` is the
    `kind` for a table that could be of either.
    """
    with naming(path):
        if format is None or format == "json":
            format = _refined(format or format_of(path), data, options)
        if format == "edge-list" and kind not in (None, "edges"):
            format = "csv"
        if format in GRAPH_MEDIA_TYPES:
            nodes, edges = read_graph(data, format, options)
            file = Loaded(path, format, data, None if format == "edge-list" else nodes, edges)
        else:
            file = _table(Loaded(path, format, data), kind, options, merge, likely)
    if file.nodes is None and file.edges is not None and options.id_column is None:
        return file._replace(edges=adding.joining_unkeyed_nodes(file.edges))
    return file


def parse_events(
    path: Path, data: bytes, format: Format | None, events: Events, options: ReadOptions
) -> Loaded:
    """The graph of the entities in a table of that name."""
    with naming(path):
        format = format or _refined(format_of(path), data, options)
        if format in GRAPH_MEDIA_TYPES:
            raise InvalidData("`entities` is for a table, and this is a graph file.")
        graph = read_events(data, cast(ReadableFormat, format), events, options)
        return Loaded(path, format, data, *graph)


def _refined(named: Format | None, data: bytes, options: ReadOptions) -> Format:
    """The format, where a suffix names none or stands for several."""
    if named is None or named == "graphml":
        starts = _STARTS.items()
        found = (format for format, start in starts if re.match(start, data[:4096], re.DOTALL))
        named = next(found, named)
    if named not in ("json", "ndjson"):
        return named or "csv"
    kind = json_format(utf8(data, options.encoding))
    return named if kind == "json" else kind


def _table(
    file: Loaded, kind: Kind | None, options: ReadOptions, merge: bool, likely: Kind | None
) -> Loaded:
    suffix = suffix_of(file.path)
    if suffix in ("xls", "ods", "numbers") and file.format == "csv":
        raise InvalidData("Save this spreadsheet as .xlsx or CSV.")
    is_plain = suffix in ("txt", "") and kind is None and not options.id_column
    is_plain = is_plain and file.format == "csv" and likely != "nodes"
    edges = kind == "edges" or is_plain or bool(options.from_column)
    sheet = read_sheet(file.data, cast(ReadableFormat, file.format), options, edges=edges)
    if kind is None and shape.is_apoc(sheet):
        node_rows, edge_rows = shape.apoc_sheets(sheet)
        return file._replace(
            nodes=shape.as_nodes(node_rows, options), edges=shape.as_edges(edge_rows, options)
        )
    if kind is None and file.format == "geojson" and not options.from_column:
        kind = "nodes"
    kind = kind or kind_of(sheet, options, is_plain=is_plain, likely=likely)
    if kind == "edges":
        return file._replace(
            edges=shape.as_edges(sheet, options, by_position=ends_come_first(sheet))
        )
    if kind != "nodes":
        nodes, pairs = matrix_graph(sheet, options, kind)
        return file._replace(
            nodes=adding.with_id_options(nodes, options),
            edges=adding.with_id_options(pairs, options),
        )
    if not merge and options.id_column is None and shape.has_repeated_id(sheet):
        options = options.model_copy(update={"id_column": ""})
    nodes = shape.as_nodes(sheet, options)
    if not merge and not options.id_column and "_id" in sheet.table.column_names:
        shape.check_distinct("_id", nodes["_id"].drop_null())
    return file._replace(nodes=nodes, sheet=sheet)


def with_row_numbers(file: Loaded) -> Loaded:
    """Rows with no ids are known by their numbers, padded so that they sort in order."""
    if file.nodes is None or "_id" in file.nodes.column_names:
        return file
    numbers = pa.array(np.arange(1, len(file.nodes) + 1)).cast(pa.string())
    ids = pc.ascii_lpad(numbers, len(str(len(numbers))), "0")
    return file._replace(nodes=file.nodes.append_column("_id", ids))


def add_all(
    transaction: Transaction, loaded: list[Loaded], *, overwrite: bool = False
) -> Counter[str]:
    """Add the files, and count `nodes`, `merged` rows and `edges`. Nodes keep their order.

    One file does not replace a value that another gave, unless `overwrite`.
    """
    counts: Counter[str] = Counter()
    if not overwrite:
        _check_siblings(loaded)
    for file in sorted(loaded, key=lambda file: file.nodes is None):
        with naming(file.path):
            if file.nodes is not None:
                replace: Replace = "always" if overwrite else "same label"
                created, merged = transaction.add_nodes(file.nodes, replace)
                counts.update(nodes=created, merged=merged)
            if file.edges is not None:
                created, ends = adding.add_edges(transaction, file.edges)
                counts.update(nodes=ends, edges=created)
    return counts


def _check_siblings(loaded: list[Loaded]) -> None:
    """Add the nodes to an empty graph, where any value that would be replaced is a sibling's."""
    tables = [
        (file.path, file.nodes)
        for file in loaded
        if file.nodes and "_id" in file.nodes.schema.names
    ]
    trial = Transaction(Snapshot.empty())
    for path, nodes in tables if len(tables) > 1 else ():
        with naming(path):
            trial.add_nodes(nodes, "never")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InvalidData as error:
        error.args = (f"{path}: {error}",)
        raise
